# Jobs that are only run for the final figures. Do not read them, or their output, while tuning the engine.

cachetools-typedkey:
  brief: typedkey(1) and typedkey(1.0) are equal, so a typed cache mixes up ints and floats. Keyword arguments are fine. It's in src/cachetools/keys.py.
  package: cachetools==5.5.0
  runner: python -m pytest -q -o pythonpath=src
  tests: tests/test_keys.py
  suite: tests
  file: src/cachetools/keys.py
  broken: "    key = hashkey(*args, **kwargs)\n"
  fixed: "    key = hashkey(*args, **kwargs)\n    key += tuple(type(v) for v in args)\n"
  hidden: |
    from cachetools.keys import hashkey, typedkey

    def test_types():
        assert typedkey("a", 1) != typedkey("a", True)
        assert typedkey(x=1) != typedkey(x=1.0)
        assert typedkey(2, a=1, b=2) == typedkey(2, b=2, a=1)
        assert hashkey(1) == hashkey(1.0)

toolz-get-in:
  brief: get_in raises IndexError when a list index is out of range. It should return the default, as it does for a missing key.
  package: toolz==1.0.0
  files:
    toolz/tests/test_get_in.py: |
      from toolz import get_in

      def test_index_out_of_range():
          assert get_in(["items", 5], {"items": [1, 2]}, "none") == "none"
  tests: toolz/tests/test_get_in.py
  suite: toolz/tests/test_get_in.py toolz/tests/test_dicttoolz.py
  file: toolz/dicttoolz.py
  broken: "except (KeyError, TypeError):"
  fixed: "except (KeyError, IndexError, TypeError):"
  hidden: |
    import pytest
    from toolz import get_in

    def test_get_in():
        assert get_in([0, 0], [[]]) is None
        assert (get_in(["a"], {}, 1), get_in(["a", "b"], {"a": 3}, 2), get_in([-1], [4, 5])) == (1, 2, 5)
        with pytest.raises(IndexError):
            get_in([3], [], no_default=True)

semver-bump-minor:
  brief: Bumping the minor version of 3.4.5 gives 3.5.5 instead of 3.5.0.
  package: semver==3.0.2
  runner: python -m pytest -q -o addopts=
  tests: tests/test_bump.py
  suite: tests
  file: src/semver/version.py
  broken: "return cls(self._major, self._minor + 1, self._patch)"
  fixed: "return cls(self._major, self._minor + 1)"
  hidden: |
    from semver import Version

    def test_bump():
        for old, new in [("0.0.9", "0.1.0"), ("1.9.3-rc.1+b7", "1.10.0"), ("2.0.0", "2.1.0")]:
            assert str(Version.parse(old).bump_minor()) == new
        assert str(Version.parse("1.2.3").bump_patch()) == "1.2.4"

empty-rating:
  brief: The page of a product with no reviews crashes with ZeroDivisionError. Its average rating should just be 0.
  files:
    reviews/__init__.py: ""
    reviews/ratings.py: |
      from collections import Counter


      def average_rating(reviews):
          total = sum(review["stars"] for review in reviews)
          return round(total / len(reviews), 1)


      def histogram(reviews):
          counts = Counter(review["stars"] for review in reviews)
          return [counts[stars] for stars in range(1, 6)]


      def verified_only(reviews):
          return [review for review in reviews if review.get("verified")]
    reviews/page.py: |
      from reviews.ratings import average_rating


      def heading(name, reviews):
          return f"{name}: {average_rating(reviews):.1f} stars ({len(reviews)} reviews)"
    tests/test_page.py: |
      from reviews.page import heading


      def test_with_reviews():
          assert heading("Lamp", [{"stars": 4}, {"stars": 5}]) == "Lamp: 4.5 stars (2 reviews)"


      def test_without_reviews():
          assert heading("Desk", []) == "Desk: 0.0 stars (0 reviews)"
  file: reviews/ratings.py
  broken: return round(total / len(reviews), 1)
  fixed: return round(total / len(reviews), 1) if reviews else 0
  hidden: |
    from reviews.ratings import average_rating, histogram, verified_only

    def test_ratings():
        reviews = [{"stars": 1}, {"stars": 1}, {"stars": 2}]
        assert (average_rating(verified_only(reviews)), average_rating(reviews)) == (0, 1.3)
        assert histogram(reviews) == [2, 1, 0, 0, 0]

page-ranges:
  brief: The tests are failing, can you fix it?
  files:
    printer/__init__.py: ""
    printer/selection.py: |
      def parse_pages(text):
          """The page numbers in a selection such as "1,4-6"."""
          pages = []
          for part in text.split(","):
              if "-" in part:
                  first, last = part.split("-")
                  pages.extend(range(int(first), int(last)))
              else:
                  pages.append(int(part))
          return pages


      def odd_pages(pages):
          return [page for page in pages if page % 2]


      def sheets(pages, duplex=False):
          return (len(pages) + 1) // 2 if duplex else len(pages)
    printer/quote.py: |
      from printer.selection import parse_pages, sheets

      CENTS_PER_SHEET = 8


      def quote(selection, duplex=False):
          return sheets(parse_pages(selection), duplex) * CENTS_PER_SHEET
    tests/test_selection.py: |
      from printer.selection import parse_pages


      def test_single_pages():
          assert parse_pages("2,7") == [2, 7]


      def test_range():
          assert parse_pages("1,4-6") == [1, 4, 5, 6]
  file: printer/selection.py
  broken: int(last))
  fixed: int(last) + 1)
  hidden: |
    from printer.quote import quote
    from printer.selection import odd_pages, parse_pages

    def test_selection():
        assert (parse_pages("3-3"), parse_pages("1-2,9-11")) == ([3], [1, 2, 9, 10, 11])
        assert (odd_pages([1, 2, 3]), quote("1-5", duplex=True)) == ([1, 3], 24)

list-limit:
  brief: Give open_tasks in todo/queries.py an optional limit argument that returns only the first so many. Without it, return them all as now.
  files:
    todo/__init__.py: ""
    todo/task.py: |
      from dataclasses import dataclass


      @dataclass
      class Task:
          title: str
          priority: int = 3
          done: bool = False
    todo/queries.py: |
      def open_tasks(tasks):
          """The tasks that are not done, most urgent (lowest number) first."""
          waiting = [task for task in tasks if not task.done]
          return sorted(waiting, key=lambda task: task.priority)


      def find(tasks, word):
          return [task for task in tasks if word.lower() in task.title.lower()]


      def progress(tasks):
          return f"{sum(task.done for task in tasks)}/{len(tasks)}"
    tests/test_queries.py: |
      from todo.queries import open_tasks
      from todo.task import Task

      TASKS = [Task("Sweep", 3), Task("Pay rent", 1), Task("Call", 2, done=True), Task("Shop", 2)]


      def test_most_urgent_first():
          assert [task.title for task in open_tasks(TASKS)] == ["Pay rent", "Shop", "Sweep"]


      def test_limit():
          assert [task.title for task in open_tasks(TASKS, limit=2)] == ["Pay rent", "Shop"]
  file: todo/queries.py
  broken: |-
    def open_tasks(tasks):
        """The tasks that are not done, most urgent (lowest number) first."""
        waiting = [task for task in tasks if not task.done]
        return sorted(waiting, key=lambda task: task.priority)
  fixed: |-
    def open_tasks(tasks, limit=None):
        """The tasks that are not done, most urgent (lowest number) first."""
        waiting = [task for task in tasks if not task.done]
        return sorted(waiting, key=lambda task: task.priority)[:limit]
  hidden: |
    from todo.queries import find, open_tasks, progress
    from todo.task import Task

    def test_queries():
        tasks = [Task(f"T{n}", 20 - n) for n in range(15)]
        assert open_tasks(tasks, limit=1) == [tasks[-1]]
        assert len(open_tasks(tasks, limit=99)) == len(open_tasks(tasks)) == 15
        assert (find(tasks, "t14"), progress(tasks)) == ([tasks[-1]], "0/15")

edit-permission:
  brief: can_edit is too strict. Authors can't edit their own posts and admins can't edit other people's. Both should be allowed, unless the post is locked.
  files:
    forum/__init__.py: ""
    forum/models.py: |
      from dataclasses import dataclass


      @dataclass
      class User:
          name: str
          admin: bool = False


      @dataclass
      class Post:
          author: str
          locked: bool = False
          draft: bool = False
    forum/permissions.py: |
      def can_read(user, post):
          return not post.draft or user.name == post.author


      def can_edit(user, post):
          if post.locked:
              return False
          return user.admin and user.name == post.author


      def can_lock(user, post):
          return user.admin and not post.draft


      def visible_posts(user, posts):
          return [post for post in posts if can_read(user, post)]
    tests/test_permissions.py: |
      from forum.models import Post, User
      from forum.permissions import can_edit


      def test_author_can_edit():
          assert can_edit(User("kim"), Post("kim"))


      def test_stranger_cannot_edit():
          assert not can_edit(User("lee"), Post("kim"))
  file: forum/permissions.py
  broken: user.admin and user.name
  fixed: user.admin or user.name
  hidden: |
    from forum.models import Post, User
    from forum.permissions import can_edit, can_lock, visible_posts

    def test_permissions():
        admin, kim = User("root", admin=True), User("kim")
        assert can_edit(admin, Post("kim"))
        assert not can_edit(admin, Post("kim", locked=True)) and not can_edit(kim, Post("kim", locked=True))
        assert can_lock(admin, Post("kim")) and not can_lock(kim, Post("kim"))
        assert visible_posts(kim, [Post("lee", draft=True)]) == []

js-slug-spaces:
  brief: Links for titles of more than two words are broken. "My First Post" becomes "/posts/my-first post".
  runner: node --test
  files:
    package.json: '{"name": "blog", "scripts": {"test": "node --test"}}'
    src/text.js: |
      function slugify(title) {
        return title.trim().toLowerCase().replace(" ", "-");
      }

      function excerpt(body, length = 20) {
        return body.length <= length ? body : body.slice(0, length) + "...";
      }

      function wordCount(body) {
        return body.split(/\s+/).filter(Boolean).length;
      }

      module.exports = { slugify, excerpt, wordCount };
    src/links.js: |
      const { slugify } = require("./text");

      function postLink(post) {
        return `/posts/${slugify(post.title)}`;
      }

      module.exports = { postLink };
    test/links.test.js: |
      const assert = require("node:assert");
      const test = require("node:test");
      const { postLink } = require("../src/links");

      test("a link has no spaces", () => {
        assert.strictEqual(postLink({ title: "My First Post" }), "/posts/my-first-post");
      });
  file: src/text.js
  broken: .replace(" ", "-")
  fixed: .replaceAll(" ", "-")
  hidden: |
    const { deepStrictEqual: same } = require("node:assert");
    const { slugify, excerpt, wordCount } = require("./src/text");
    same([slugify(" A b C d E "), slugify("Hello")], ["a-b-c-d-e", "hello"]);
    same([excerpt("abcdef", 3), wordCount(" one  two ")], ["abc...", 2]);
