"""Small frames written as SQL, which need no Python worker, and results in a form that compares whole."""

import csv
import io

KEYS = ["ProductID", "Colour"]
EXPECTED_CSV = """\
ProductID,ProductName,Colour,UnitPrice,Quantity,Fragile,Gift
1001,GelPen,Blue,10,2,0,0
1001,GelPen,Black,10,1,0,0
1001,GelPen,Red,10,1,0,0
1002,InkPen,Blue,50,1,0,1
1003,InkBottle,Blue,35,1,1,1
1004,Pencil,Grey,3,5,0,0
1005,Eraser,White,2,2,0,0
1006,Sharpner,Orange,3,1,0,0
1006,Sharpner,Steel,5,1,0,0
1007,GeometryBox,Green,40,0,0,
"""
ACTUAL_CSV = """\
ProductID,ProductName,Colour,UnitPrice,Quantity,Fragile,Gift
1001,GelPen,Blue,10,2,0,0
1001,GelPen,Black,10,7,0,0
1001,GelPen,Red,10,1,0,0
1002,InkPen,Blue,50,1,0,1
1003,InkBottle,Blue,3,1,1,0
1003,WaterBottle,Blue,20,2,0,0
1004,Pencil,Grey,3,5,0,0
1005,Eraser,Whiteee,2,2,0,0
1006,Sharpner,Orange,3,1,0,0
1006,Sharpner,Steel,5,1,0,0
1007,GeometryBox,Green,40,0,1,
"""


def table(spark, columns, *rows):
    return spark.sql(f"SELECT * FROM VALUES {', '.join(f'({row})' for row in rows)} AS t({columns})")


def products(spark):
    def frame(text):
        header, *rows = csv.reader(io.StringIO(text))
        literals = (", ".join(repr(cell) if cell.isalpha() else cell or "NULL" for cell in row) for row in rows)
        return table(spark, ", ".join(header), *literals)

    return frame(EXPECTED_CSV), frame(ACTUAL_CSV)


def found(variance):
    return in_order(tuple(row) for row in variance.collect())


def in_order(rows):
    return sorted(rows, key=repr)
