# Jobs that may be read while the engine is tuned. job.py explains the fields.

toolz-countby:
  brief: "countby(0, rows) raises \"TypeError: 'int' object is not callable\". It should take an index as the key, as groupby does."
  package: toolz==1.0.0
  tests: toolz/tests/test_recipes.py
  suite: toolz/tests/test_recipes.py toolz/tests/test_itertoolz.py toolz/tests/test_curried.py
  file: toolz/recipes.py
  broken: "    return frequencies(map(key, seq))"
  fixed: "    if not callable(key):\n        key = getter(key)\n    return frequencies(map(key, seq))"
  hidden: |
    from toolz import countby, partitionby

    def test_keys():
        assert countby(1, [(1, "a"), (2, "a"), (3, "b")]) == {"a": 2, "b": 1}
        assert countby("k", [{"k": 1}, {"k": 1}]) == {1: 2}
        assert countby(len, ["a", "bb", "c"]) == {1: 2, 2: 1}
        assert list(partitionby(bool, [0, 1, 1])) == [(0,), (1, 1)]

inflection-ordinal:
  brief: ordinalize(111) gives "111st" and ordinalize(112) gives "112nd". They should be "111th" and "112th".
  package: inflection==0.5.1
  tests: test_inflection.py
  file: inflection/__init__.py
  broken: "if number in (11, 12, 13):"
  fixed: "if number % 100 in (11, 12, 13):"
  hidden: |
    from inflection import ordinal, ordinalize

    def test_teens():
        assert [ordinalize(n) for n in (211, 912, 10013, -311)] == ["211th", "912th", "10013th", "-311th"]
        assert [ordinal(n) for n in (11, 221, 302, 1033, 40)] == ["th", "st", "nd", "rd", "th"]

boltons-floor:
  brief: In boltons/mathutils.py, floor(x, options) returns the option below x even when x itself is one of the options. Please fix it.
  package: boltons==24.1.0
  tests: tests/test_mathutils.py
  file: boltons/mathutils.py
  broken: "i = bisect.bisect_left(options, x)\n    if not i:"
  fixed: "i = bisect.bisect_right(options, x)\n    if not i:"
  hidden: |
    import pytest
    from boltons.mathutils import ceil, floor

    def test_floor():
        assert [floor(x, [10, 1, 5]) for x in (1, 4, 5, 10, 99)] == [1, 1, 5, 10, 10]
        assert (floor(2.7), ceil(5, [1, 5, 10])) == (2, 5)
        with pytest.raises(ValueError):
            floor(0, [1, 5])

schedule-clear:
  brief: Scheduler.clear("some-tag") deletes the wrong jobs. The tagged ones stay and all the others are gone.
  package: schedule==1.2.2
  tests: test_schedule.py -k tag
  suite: test_schedule.py
  file: schedule/__init__.py
  broken: "self.jobs[:] = (job for job in self.jobs if tag in job.tags)"
  fixed: "self.jobs[:] = (job for job in self.jobs if tag not in job.tags)"
  hidden: |
    from schedule import Scheduler

    def test_clear():
        scheduler = Scheduler()
        a, b, c = (scheduler.every().hour.do(print).tag(*tags) for tags in (["x"], ["x", "y"], []))
        scheduler.clear("unknown")
        assert scheduler.jobs == [a, b, c]
        assert scheduler.get_jobs("x") == [a, b]
        scheduler.clear("y")
        assert scheduler.jobs == [a, c]
        scheduler.clear()
        assert scheduler.jobs == []

more-itertools-split-after:
  brief: split_after loses the items that come after the last separator. Splitting 'xoo' after 'x' should end with ['o', 'o'].
  package: more-itertools==10.5.0
  tests: tests/test_more.py -k SplitAfter
  suite: tests/test_more.py -k Split
  file: more_itertools/more.py
  broken: "            buf = []\n            maxsplit -= 1\n\n\ndef split_when("
  fixed: "            buf = []\n            maxsplit -= 1\n    if buf:\n        yield buf\n\n\ndef split_when("
  hidden: |
    import more_itertools as mi

    def test_split_after():
        assert list(mi.split_after([1, 0, 2, 3], lambda n: n == 0)) == [[1, 0], [2, 3]]
        assert list(mi.split_after([1, 0], lambda n: n == 0)) == [[1, 0]]
        assert list(mi.split_after([], bool)) == []
        assert list(mi.chunked("abc", 2)) == [["a", "b"], ["c"]]

page-count:
  brief: The last page of search results is missing when it isn't full. With 21 results and 10 per page we only show 2 pages.
  files:
    catalog/__init__.py: ""
    catalog/paging.py: |
      """Split long lists into pages, which are numbered from 1."""

      PER_PAGE = 10


      def page_count(total, per_page=PER_PAGE):
          """How many pages `total` items fill. No items make no pages."""
          if per_page < 1:
              raise ValueError("per_page must be at least 1")
          return total // per_page


      def page_items(items, page, per_page=PER_PAGE):
          start = (page - 1) * per_page
          return items[start : start + per_page]


      def page_label(page, pages):
          return f"Page {page} of {pages}"
    catalog/search.py: |
      from catalog.paging import page_count, page_items


      def search(titles, word, page=1):
          found = [title for title in titles if word.lower() in title.lower()]
          return {"results": page_items(found, page), "pages": page_count(len(found))}
    tests/test_search.py: |
      from catalog.search import search


      def test_first_page():
          assert search(["Red hat", "Blue cap"], "red")["results"] == ["Red hat"]


      def test_partly_filled_last_page():
          assert search([f"Book {n}" for n in range(21)], "book")["pages"] == 3
  file: catalog/paging.py
  broken: total // per_page
  fixed: (total + per_page - 1) // per_page
  hidden: |
    import pytest
    from catalog.paging import page_count, page_items, page_label

    def test_paging():
        assert [page_count(n) for n in (0, 1, 10, 11, 20)] == [0, 1, 1, 2, 2]
        assert page_count(7, 3) == 3
        assert (page_items([1, 2, 3], 2, 2), page_label(1, 4)) == ([3], "Page 1 of 4")
        with pytest.raises(ValueError):
            page_count(5, 0)

free-shipping:
  brief: An order of exactly $50 is charged shipping, but it should be free from $50 up. See shop/shipping.py.
  files:
    shop/__init__.py: ""
    shop/shipping.py: |
      """Shipping rules. Amounts are in cents."""

      FREE_FROM = 5000
      RATES = {"domestic": 499, "international": 1499}


      def zone(country):
          return "domestic" if country.upper() == "US" else "international"


      def shipping_cost(subtotal, country):
          if zone(country) == "domestic" and subtotal > FREE_FROM:
              return 0
          return RATES[zone(country)]


      def delivery_days(country, express=False):
          days = 4 if zone(country) == "domestic" else 12
          return days // 2 if express else days
    shop/cart.py: |
      from shop.shipping import shipping_cost


      def subtotal(lines):
          return sum(price * quantity for price, quantity in lines)


      def total(lines, country):
          amount = subtotal(lines)
          return amount + shipping_cost(amount, country)
    tests/test_cart.py: |
      from shop.cart import total


      def test_small_order_pays_shipping():
          assert total([(1000, 2)], "US") == 2499


      def test_fifty_dollars_ships_free():
          assert total([(2500, 2)], "US") == 5000
  file: shop/shipping.py
  broken: subtotal > FREE_FROM
  fixed: subtotal >= FREE_FROM
  hidden: |
    from shop.shipping import delivery_days, shipping_cost

    def test_shipping():
        assert [shipping_cost(n, "us") for n in (4999, 5000, 5001)] == [499, 0, 0]
        assert shipping_cost(5000, "DE") == 1499
        assert (delivery_days("US"), delivery_days("FR", express=True)) == (4, 6)

median-even:
  brief: Fix the failing test.
  files:
    grades/__init__.py: ""
    grades/stats.py: |
      def mean(values):
          if not values:
              raise ValueError("no values")
          return sum(values) / len(values)


      def median(values):
          if not values:
              raise ValueError("no values")
          ordered = sorted(values)
          middle = len(ordered) // 2
          return ordered[middle]


      def spread(values):
          """The distance from the lowest value to the highest."""
          return max(values) - min(values)
    grades/report.py: |
      from grades.stats import mean, median


      def summary(scores):
          return f"mean {mean(scores):.1f}, median {median(scores):.1f}"
    tests/test_stats.py: |
      from grades.stats import mean, median


      def test_mean():
          assert mean([1, 2, 6]) == 3


      def test_median_of_odd_count():
          assert median([9, 1, 5]) == 5


      def test_median_of_even_count():
          assert median([4, 1, 3, 2]) == 2.5
  file: grades/stats.py
  broken: "    return ordered[middle]"
  fixed: "    return ordered[middle] if len(ordered) % 2 else (ordered[middle - 1] + ordered[middle]) / 2"
  hidden: |
    import pytest
    from grades.report import summary
    from grades.stats import median, spread

    def test_stats():
        assert [median(v) for v in ([7], [10, 20], [8, 0, 2, 100, 4, 6])] == [7, 15, 5]
        assert (spread([3, 9]), summary([1, 2])) == (6, "mean 1.5, median 1.5")
        with pytest.raises(ValueError):
            median([])

env-equals:
  brief: |-
    Loading our .env crashes with "ValueError: too many values to unpack" since I added TOKEN=abc==
  files:
    settings/__init__.py: ""
    settings/envfile.py: |
      """Read KEY=VALUE files."""


      def unquote(value):
          if len(value) >= 2 and value[0] == value[-1] and value[0] in "'\"":
              return value[1:-1]
          return value


      def parse_line(line):
          key, value = line.split("=")
          return key.strip(), unquote(value.strip())


      def parse(text):
          lines = [line.strip() for line in text.splitlines()]
          return dict(parse_line(line) for line in lines if line and not line.startswith("#"))


      def dump(values):
          return "".join(f"{key}={value}\n" for key, value in sorted(values.items()))
    settings/load.py: |
      from settings.envfile import parse

      DEFAULTS = {"PORT": "8000"}


      def load(path):
          return {**DEFAULTS, **parse(path.read_text())}
    tests/test_load.py: |
      from settings.load import load


      def test_defaults(tmp_path):
          (tmp_path / ".env").write_text("# nothing yet\n")
          assert load(tmp_path / ".env") == {"PORT": "8000"}


      def test_padded_token(tmp_path):
          (tmp_path / ".env").write_text("TOKEN=abc==\n")
          assert load(tmp_path / ".env")["TOKEN"] == "abc=="
  file: settings/envfile.py
  broken: line.split("=")
  fixed: line.split("=", 1)
  hidden: |
    from settings.envfile import dump, parse

    def test_parse():
        assert parse("Q = 'a=1&b=2'\nEMPTY=\nX==\n") == {"Q": "a=1&b=2", "EMPTY": "", "X": "="}
        assert dump({"B": "2", "A": "1"}) == "A=1\nB=2\n"

duration-days:
  brief: Add days to parse_duration, so that "2d" and "1d12h" work.
  files:
    timers/__init__.py: ""
    timers/duration.py: |
      import re


      def parse_duration(text):
          """The number of seconds in a text such as "90s" or "1h30m"."""
          units = {"h": 3600, "m": 60, "s": 1}
          if not re.fullmatch(r"(\d+[a-z])+", text):
              raise ValueError(f"not a duration: {text}")
          seconds = 0
          for number, unit in re.findall(r"(\d+)([a-z])", text):
              if unit not in units:
                  raise ValueError(f"unknown unit: {unit}")
              seconds += int(number) * units[unit]
          return seconds


      def clock(seconds):
          minutes, seconds = divmod(seconds, 60)
          hours, minutes = divmod(minutes, 60)
          return f"{hours}:{minutes:02}:{seconds:02}"
    timers/reminder.py: |
      from datetime import timedelta

      from timers.duration import parse_duration


      def due(start, delay):
          return start + timedelta(seconds=parse_duration(delay))
    tests/test_duration.py: |
      from timers.duration import parse_duration


      def test_hours_and_minutes():
          assert parse_duration("1h30m") == 5400


      def test_days():
          assert parse_duration("2d") == 172800
  file: timers/duration.py
  broken: '{"h": 3600'
  fixed: '{"d": 86400, "h": 3600'
  hidden: |
    import pytest
    from timers.duration import clock, parse_duration

    def test_duration():
        assert [parse_duration(t) for t in ("1d12h", "10d1s", "45s")] == [129600, 864001, 45]
        assert clock(3725) == "1:02:05"
        for text in ("3x", "d", ""):
            with pytest.raises(ValueError):
                parse_duration(text)

shared-tags:
  brief: Tags leak between notes. I create a note with no tags, tag it "work", and every new note after that is tagged "work" too.
  files:
    notes/__init__.py: ""
    notes/note.py: |
      class Note:
          def __init__(self, title, tags=[]):
              self.title = title
              self.tags = tags

          def tag(self, name):
              if name not in self.tags:
                  self.tags.append(name)

          def untag(self, name):
              if name in self.tags:
                  self.tags.remove(name)

          def __str__(self):
              return " ".join([self.title] + [f"#{name}" for name in self.tags])
    notes/notebook.py: |
      from notes.note import Note


      class Notebook:
          def __init__(self):
              self.notes = []

          def add(self, title):
              self.notes.append(Note(title))
              return self.notes[-1]

          def tagged(self, name):
              return [note.title for note in self.notes if name in note.tags]
    tests/test_notebook.py: |
      from notes.notebook import Notebook


      def test_a_tag_stays_on_its_note():
          book = Notebook()
          book.add("Report").tag("work")
          book.add("Groceries")
          assert book.tagged("work") == ["Report"]
  file: notes/note.py
  broken: self.tags = tags
  fixed: self.tags = list(tags)
  hidden: |
    from notes.note import Note

    def test_notes():
        Note("a").tag("x")
        assert Note("b").tags == []
        note = Note("c", ["p", "q"])
        note.tag("p")
        note.untag("q")
        assert str(note) == "c #p"

overdraw-stock:
  brief: Inventory.remove lets the stock go negative. It should raise OutOfStock and leave the count alone when there isn't enough.
  files:
    warehouse/__init__.py: ""
    warehouse/errors.py: |
      class OutOfStock(Exception):
          """There are fewer of an item than were asked for."""


      class UnknownItem(Exception):
          """The item has never been stocked."""
    warehouse/inventory.py: |
      from warehouse.errors import OutOfStock, UnknownItem


      class Inventory:
          def __init__(self):
              self.counts = {}

          def add(self, sku, quantity):
              self.counts[sku] = self.counts.get(sku, 0) + quantity

          def remove(self, sku, quantity):
              if sku not in self.counts:
                  raise UnknownItem(sku)
              self.counts[sku] -= quantity

          def remove_all(self, sku):
              if not self.counts.get(sku):
                  raise OutOfStock(sku)
              self.counts[sku] = 0

          def running_low(self, limit=3):
              return sorted(sku for sku, count in self.counts.items() if count <= limit)
    tests/test_inventory.py: |
      import pytest

      from warehouse.errors import OutOfStock
      from warehouse.inventory import Inventory


      def test_cannot_remove_more_than_there_is():
          stock = Inventory()
          stock.add("bolt", 2)
          with pytest.raises(OutOfStock):
              stock.remove("bolt", 5)
          assert stock.counts["bolt"] == 2
  file: warehouse/inventory.py
  broken: "        self.counts[sku] -= quantity"
  fixed: "        if quantity > self.counts[sku]:\n            raise OutOfStock(sku)\n        self.counts[sku] -= quantity"
  hidden: |
    import pytest
    from warehouse.errors import OutOfStock, UnknownItem
    from warehouse.inventory import Inventory

    def test_inventory():
        stock = Inventory()
        stock.add("nut", 4)
        stock.remove("nut", 4)
        with pytest.raises(OutOfStock):
            stock.remove("nut", 1)
        with pytest.raises(UnknownItem):
            stock.remove("gear", 1)
        stock.add("pin", 9)
        stock.remove_all("pin")
        assert stock.running_low() == ["nut", "pin"]

business-days:
  brief: business_days in leave/calendar_rules.py counts Saturdays as working days, so people are charged too much leave.
  files:
    leave/__init__.py: ""
    leave/calendar_rules.py: |
      from datetime import timedelta


      def days_between(first, last):
          """Every date from first to last, both included."""
          return [first + timedelta(days=n) for n in range((last - first).days + 1)]


      def business_days(first, last, holidays=()):
          count = 0
          for day in days_between(first, last):
              if day.weekday() <= 5 and day not in holidays:
                  count += 1
          return count


      def overlaps(one, other):
          return one[0] <= other[1] and other[0] <= one[1]
    leave/balance.py: |
      from leave.calendar_rules import business_days

      YEARLY_DAYS = 25


      def remaining(trips, holidays=()):
          return YEARLY_DAYS - sum(business_days(first, last, holidays) for first, last in trips)
    tests/test_balance.py: |
      from datetime import date

      from leave.balance import remaining


      def test_no_leave_taken():
          assert remaining([]) == 25


      def test_monday_to_sunday_costs_five_days():
          assert remaining([(date(2024, 3, 4), date(2024, 3, 10))]) == 20
  file: leave/calendar_rules.py
  broken: day.weekday() <= 5
  fixed: day.weekday() < 5
  hidden: |
    from datetime import date
    from leave.calendar_rules import business_days, days_between, overlaps

    def test_days():
        friday, saturday, monday = date(2024, 6, 7), date(2024, 6, 8), date(2024, 6, 10)
        assert (business_days(friday, friday), business_days(saturday, saturday)) == (1, 0)
        assert (business_days(friday, monday), business_days(friday, monday, [monday])) == (2, 1)
        assert len(days_between(friday, monday)) == 4 and overlaps((1, 3), (3, 5))

initials:
  brief: Implement initials() in people/names.py. It gives the upper-case first letter of each word, so "ada lovelace" becomes "AL".
  files:
    people/__init__.py: ""
    people/names.py: |
      def tidy(name):
          return " ".join(name.split())


      def surname_first(name):
          *given, surname = name.split()
          return f"{surname}, {' '.join(given)}" if given else surname


      def initials(name):
          raise NotImplementedError


      def mask_email(address):
          user, domain = address.split("@")
          return f"{user[0]}***@{domain}"
    people/avatar.py: |
      from people.names import initials


      def avatar(name):
          return f'<span class="avatar">{initials(name) or "?"}</span>'
    tests/test_names.py: |
      from people.names import initials, tidy


      def test_tidy():
          assert tidy("  Ada   Lovelace ") == "Ada Lovelace"


      def test_initials():
          assert initials("ada lovelace") == "AL"
  file: people/names.py
  broken: raise NotImplementedError
  fixed: return "".join(word[0].upper() for word in name.split())
  hidden: |
    from people.names import initials, mask_email, surname_first

    def test_names():
        assert [initials(n) for n in ("Plato", "grace  brewster hopper", "")] == ["P", "GBH", ""]
        assert (surname_first("Ada King Lovelace"), mask_email("ada@x.org")) == ("Lovelace, Ada King", "a***@x.org")

js-top-scores:
  brief: The leaderboard puts a score of 9 above a score of 100.
  runner: node --test
  files:
    package.json: '{"name": "arcade", "scripts": {"test": "node --test"}}'
    src/scores.js: |
      function topScores(scores, count = 3) {
        return [...scores].sort().reverse().slice(0, count);
      }

      function average(scores) {
        if (scores.length === 0) return 0;
        return scores.reduce((sum, score) => sum + score, 0) / scores.length;
      }

      function isRecord(score, scores) {
        return scores.every((other) => score > other);
      }

      module.exports = { topScores, average, isRecord };
    src/leaderboard.js: |
      const { topScores } = require("./scores");

      function leaderboard(scores) {
        return topScores(scores).map((score, index) => `${index + 1}. ${score}`);
      }

      module.exports = { leaderboard };
    test/leaderboard.test.js: |
      const assert = require("node:assert");
      const test = require("node:test");
      const { leaderboard } = require("../src/leaderboard");

      test("the highest score comes first", () => {
        assert.deepStrictEqual(leaderboard([9, 100, 25, 3]), ["1. 100", "2. 25", "3. 9"]);
      });
  file: src/scores.js
  broken: .sort()
  fixed: .sort((a, b) => a - b)
  hidden: |
    const { deepStrictEqual: same } = require("node:assert");
    const { topScores, average, isRecord } = require("./src/scores");
    const scores = [2, 1000, -5, 30];
    same(topScores(scores, 4), [1000, 30, 2, -5]);
    same(scores, [2, 1000, -5, 30]);
    same([topScores([]), average([2, 4]), isRecord(5, [1, 5])], [[], 3, false]);

js-zero-retries:
  brief: "withDefaults ignores retries: 0 and uses 3 instead. Zero should be respected for the timeout as well."
  runner: node --test
  files:
    package.json: '{"name": "fetcher", "scripts": {"test": "node --test"}}'
    src/options.js: |
      function withDefaults(options = {}) {
        return {
          retries: options.retries || 3,
          timeout: options.timeout || 5000,
          method: (options.method || "GET").toUpperCase(),
        };
      }

      function backoff(attempt) {
        return Math.min(100 * 2 ** attempt, 2000);
      }

      function isRetryable(status) {
        return status === 429 || status >= 500;
      }

      module.exports = { withDefaults, backoff, isRetryable };
    src/plan.js: |
      const { withDefaults, backoff } = require("./options");

      function delays(options) {
        return Array.from({ length: withDefaults(options).retries }, (_, attempt) => backoff(attempt));
      }

      module.exports = { delays };
    test/options.test.js: |
      const assert = require("node:assert");
      const test = require("node:test");
      const { withDefaults } = require("../src/options");

      test("fills in what is missing", () => {
        assert.strictEqual(withDefaults({}).retries, 3);
      });

      test("keeps zero retries", () => {
        assert.strictEqual(withDefaults({ retries: 0 }).retries, 0);
      });
  file: src/options.js
  broken: "options.retries || 3,\n    timeout: options.timeout || 5000"
  fixed: "options.retries ?? 3,\n    timeout: options.timeout ?? 5000"
  hidden: |
    const { deepStrictEqual: same } = require("node:assert");
    const { withDefaults, isRetryable } = require("./src/options");
    const { delays } = require("./src/plan");
    same(withDefaults({ timeout: 0, method: "put" }), { retries: 3, timeout: 0, method: "PUT" });
    same(withDefaults(), { retries: 3, timeout: 5000, method: "GET" });
    same([delays({ retries: 0 }), delays({ retries: 2 }), isRetryable(503)], [[], [100, 200], true]);
