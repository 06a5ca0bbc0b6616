# To make a theme of your own, copy this file into your themes folder (docs/console.md) under a new name.
dark: true
colours:
  background: "#14161e"
  surface: "#1b1e29"
  panel: "#262b3b"
  foreground: "#d5daea"
  primary: "#82aaff"
  muted: "#8b93ad"
  line: "#434a63"
  idle: "#8b93ad"
  thinking: "#c4a7f5"
  working: "#6cd4e8"
  talking: "#82aaff"
  needs: "#ffc861"
  stopped: "#e0a07a"
  error: "#ff7a8a"
  done: "#93d88a"
