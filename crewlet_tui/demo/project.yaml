# The scratch project, file by file.

.gitignore: |
  .venv/
  __pycache__/

README.md: |
  # Shop

  The orders of a small tea shop.

      python -m shop list

shop/__init__.py: ""

shop/__main__.py: |
  import argparse

  from shop.orders import ORDERS

  parser = argparse.ArgumentParser(prog="shop")
  parser.add_argument("command", choices=["list"])
  command = parser.parse_args().command

  if command == "list":
      for order in ORDERS:
          print(order.id, order.customer, order.total)

shop/orders.py: |
  """Orders. Money is in cents."""

  from dataclasses import dataclass
  from datetime import date


  @dataclass(frozen=True)
  class Order:
      id: int
      customer: str
      cents: int
      shipped: date | None = None

      @property
      def total(self) -> str:
          return f"{self.cents // 100}.{self.cents % 100:02}"


  ORDERS = [
      Order(1001, "Abara, Nneka", 1250, date(2026, 3, 2)),
      Order(1002, "Lund Café", 9900, date(2026, 3, 4)),
      Order(1003, "Ito Haruki", 405),
  ]

tests/__init__.py: ""

tests/test_orders.py: |
  import unittest

  from shop.orders import Order


  class Totals(unittest.TestCase):
      def test_cents_keep_two_digits(self):
          self.assertEqual(Order(1, "Ada", 405).total, "4.05")
