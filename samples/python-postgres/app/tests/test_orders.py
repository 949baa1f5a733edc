import unittest

import shop


class Orders(unittest.TestCase):
    def test_an_order_is_listed(self):
        cursor = shop.connect()
        self.addCleanup(cursor.connection.close)
        shop.order(cursor, "tea", 3)
        self.assertIn("tea", shop.items(cursor))
