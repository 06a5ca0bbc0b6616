"""A small file in each language, with the names that it defines."""

PYTHON = '''"""Shapes."""
import math

SIDES = 4


# Cached, since it is slow.
@cache
def area(r):
    """The area, in m²."""
    return math.pi * r


class Box(Base):
    size = 1

    @property
    def width(self):
        return self.size

    @width.setter
    def width(self, value):
        self.size = value

    def grow(self, by):
        note = """one
two"""
        return self.size - by


if __name__ == "__main__":
    print(area(1))
'''
SAMPLES = {
    "a.py": (PYTHON, "SIDES area Box Box.size Box.width Box.width Box.grow"),
    "a.ts": (
        'import { x } from "./x";\n/** Doc. */\nexport class A {\n  m(): number {\n    return 1;\n  }\n}\n'
        "export const f = () => 1;\n",
        "A A.m f",
    ),
    "a.js": ("function f() {\n  return 1;\n}\nmodule.exports = { f };\n", "f module.exports"),
    "a.go": (
        'package a\n\nimport (\n\t"fmt"\n)\n\ntype A struct{}\n\n'
        "// M is one.\nfunc (a *A) M() int {\n\treturn 1\n}\n",
        "A A.M",
    ),
    "a.rs": (
        "use b::B;\nstruct A;\nimpl A {\n    /// Doc.\n    fn g(&self) -> u8 {\n        1\n    }\n}\n",
        "A impl A A.g",
    ),
    "A.java": (
        "class A {\n  int x = 2;\n  @Override\n  int f() {\n    return 1;\n  }\n"
        "  int f(int y) {\n    return y;\n  }\n}\n",
        "A A.x A.f A.f",
    ),
    "a.c": ('#include "a.h"\n#define N 2\nstatic int *f(int a) {\n  return 1;\n}\n', "N f"),
    "a.cpp": ("class B {\n  int h() {\n    return 1;\n  }\n};\nint B::g() { return 2; }\n", "B B.h B::g"),
    "a.rb": ('require "x"\nclass A\n  # Doc.\n  def f\n    1\n  end\nend\n', "A A.f"),
}
