# What the scripted model says. A scene is named after the engine's instruction that starts it, and gives
# each seat its replies in order. A reply that `lingers` is dropped once a note has come, and one that is
# `steered` is made again for each later note, which fills in its $notes and $delimiter.

brief: Add a command that exports the orders as CSV, for our accountant.

scenes:
  intake:
    mara:
      - say: I'll look at the project before I size this up.
        calls:
          - read_file: {path: README.md}
          - read_file: {path: shop/orders.py}
      - say: One new command, and one open question about the format. That deserves a short debate.
        calls:
          - submit_work:
              outcome: delivered
              summary: Set the objective for a CSV export.
              tags: [data]
              artifact: |
                **Goal:** `python -m shop export` prints every order as CSV.

                **Met when** a spreadsheet opens it with one row for each order, and the tests pass.

                **Out of scope:** filters, and other formats.

  opening:
    tomas:
      - think: Three orders and four fields. A dependency would be larger than the feature.
        say: Use the standard csv module, in one small function. No new dependency, and no writer class.
        calls:
          - submit_work:
              outcome: delivered
              summary: One function on the csv module.
              artifact: One function, `to_csv(orders)`, on the standard `csv` module. The risk is scope creep.
    priya:
      - say: I'd rather give her a real .xlsx file. Accountants live in Excel, and it mangles dates in CSV.
        calls:
          - submit_work:
              outcome: delivered
              summary: Prefers a spreadsheet file.
              verdict: revise
              artifact: An `.xlsx` file suits the reader best. If it must be CSV, write dates in ISO form.
    kofi:
      - say: That adds a library for one screenful of data. My worry is the name with a comma in it.
        calls:
          - submit_work:
              outcome: delivered
              summary: Backs CSV, with proper quoting.
              verdict: approve
              artifact: CSV, but never joined by hand. "Abara, Nneka" must stay one field, and a test must show it.

  debate:
    tomas:
      - say: CSV it is, with Priya's ISO dates and Kofi's test for quoting.
        calls:
          - submit_work:
              outcome: delivered
              summary: Ruled for CSV on the standard library.
              artifact: |
                We write **CSV with the standard library**, to standard output.

                - Dates are in ISO form, which spreadsheets read alike everywhere.
                - A test covers a name with a comma.
                - Rejected: `.xlsx`, which needs a dependency.

  plan:
    mara:
      - say: Ben takes the exporter, and Yara the command and the tests. They can work side by side.
        calls:
          - submit_work:
              outcome: delivered
              summary: Two workstreams that share one function.
              artifact: |
                `shop/export.py` offers `to_csv(orders) -> str` and `DELIMITER`.
                The columns are `id`, `customer`, `total` and `shipped`.
              workstreams:
                - {owner: ben, task: "Write to_csv(orders) in shop/export.py."}
                - {owner: yara, task: "Add the export command, its tests and a line in the README."}

  build:
    ben:
      - say: Reading the order model first.
        calls:
          - read_file: {path: shop/orders.py}
      - lingers: true
        say: >-
          I plan to separate the columns with commas. You can correct me while I work:
          press s, type "use semicolons" and press Enter.
        calls:
          - grep: {pattern: total, path: shop}
      - lingers: true
        say: >-
          There is still time to press s. Whatever you type, I read it at my next round, and it changes
          what I write.
        calls:
          - read_file: {path: tests/test_orders.py}
      - lingers: true
        say: One last look around. If no note comes, commas it is.
        calls:
          - list_dir: {path: shop}
      - steered: true
        say: Writing the exporter.
        calls:
          - write_file:
              path: shop/export.py
              content: |
                """Orders as CSV."""

                import csv
                import io
                from collections.abc import Iterable

                from shop.orders import Order

                ${notes}DELIMITER = "$delimiter"


                def to_csv(orders: Iterable[Order]) -> str:
                    text = io.StringIO()
                    writer = csv.writer(text, delimiter=DELIMITER, lineterminator="\n")
                    writer.writerow(["id", "customer", "total", "shipped"])
                    for order in orders:
                        shipped = order.shipped.isoformat()
                        writer.writerow([order.id, order.customer, order.total, shipped])
                    return text.getvalue()
      - say: A quick try on the first order.
        calls:
          - run_shell:
              command: >-
                .venv/bin/python -c
                'from shop import export, orders; print(export.to_csv(orders.ORDERS[:1]))'
      - say: The exporter is written.
        calls:
          - submit_work: {outcome: delivered, summary: "Added to_csv in shop/export.py."}
    yara:
      - say: I'll see how the command line is put together.
        calls:
          - read_file: {path: shop/__main__.py}
      - say: Adding the command, and a test that covers every order in the shop.
        calls:
          - edit_file: {path: shop/__main__.py, old: '["list"]', new: '["list", "export"]'}
          - edit_file:
              path: shop/__main__.py
              old: "from shop.orders"
              new: "from shop.export import to_csv\nfrom shop.orders"
          - edit_file:
              path: shop/__main__.py
              old: "order.total)\n"
              new: "order.total)\nelse:\n    print(to_csv(ORDERS), end=\"\")\n"
          - edit_file:
              path: README.md
              old: "shop list\n"
              new: "shop list\n    python -m shop export > orders.csv\n"
      - steered: true
        say: Now the tests.
        calls:
          - write_file:
              path: tests/test_export.py
              content: |
                import csv
                import unittest

                from shop.export import DELIMITER, to_csv
                from shop.orders import ORDERS


                def rows(orders):
                    return list(csv.reader(to_csv(orders).splitlines(), delimiter=DELIMITER))


                ${notes}class Export(unittest.TestCase):
                    def test_a_comma_stays_inside_its_name(self):
                        self.assertEqual(rows(ORDERS[:1])[1], ["1001", "Abara, Nneka", "12.50", "2026-03-02"])

                    def test_an_order_that_has_not_shipped_has_no_date(self):
                        self.assertEqual(rows(ORDERS)[-1], ["1003", "Ito Haruki", "4.05", ""])
      - say: My tests need Ben's exporter, so they first run after the merge.
        calls:
          - submit_work: {outcome: delivered, summary: "Added the export command, two tests and a README line."}

  repair:
    ben:
      - think: The traceback ends in isoformat, on None. Order 1003 has not shipped.
        say: Yara's test caught me out. An order that has not shipped has no date.
        calls:
          - edit_file:
              path: shop/export.py
              old: order.shipped.isoformat()
              new: order.shipped.isoformat() if order.shipped else ""
      - say: Running the tests on the merged work.
        calls:
          - run_shell: {command: .venv/bin/python -m unittest}
      - say: Mended.
        calls:
          - submit_work: {outcome: delivered, summary: "An order that has not shipped gets an empty date."}
    yara:
      - say: The test is right, and the fault is in the exporter. I'll leave it to Ben.
        calls:
          - submit_work: {outcome: no_action, summary: "The failure is in shop/export.py, which is Ben's."}

  review:
    kofi:
      - say: I'll run it as the accountant would.
        calls:
          - run_shell: {command: .venv/bin/python -m shop export}
      - say: The comma stays inside its name, and the missing date is an empty field.
        calls:
          - submit_work:
              outcome: delivered
              summary: Nothing to mend.
              verdict: approve
              artifact: No findings. The `csv` module does the quoting, and both edge cases have a test.
    odile:
      - say: A small diff, tests that failed for a real reason and now pass, and no findings. Approved.
        calls:
          - submit_work: {outcome: delivered, verdict: approve, summary: "Small, tested and in the project's style."}

  report:
    mara:
      - say: That's the job. Press d to read the diff and apply it to the scratch project.
        calls:
          - submit_work:
              outcome: delivered
              summary: The CSV export is ready to apply.
              artifact: |
                `python -m shop export` now prints the orders as CSV.

                - The first verify failed on an order that has not shipped. Ben mended it, and the second passed.
                - Odile approved the review.
                - Nobody has opened the file in a real spreadsheet.

off_script: >-
  I am the demo's scripted model, and know only the CSV job. To do your own, quit, set ANTHROPIC_API_KEY or
  OPENAI_API_KEY, and run crewlet-tui in your project.
