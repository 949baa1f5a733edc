import os

import psycopg2


def connect():
    cursor = psycopg2.connect(os.environ["DATABASE_URL"]).cursor()
    cursor.execute("CREATE TABLE IF NOT EXISTS orders (item text, price integer)")
    return cursor


def order(cursor, item, price):
    cursor.execute("INSERT INTO orders VALUES (%s, %s)", (item, price))


def items(cursor):
    cursor.execute("SELECT item FROM orders ORDER BY item")
    return [item for (item,) in cursor]
