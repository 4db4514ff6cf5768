"""The results published by Li and Huang (2005)."""

#: Table 1, error % of the methods in `TABLE_1_METHODS`.
TABLE_1_METHODS = ("best-network", "dbnne", "bagging", "adaboost")
TABLE_1 = {
    "breast-w": (3.4, 4.1, 3.4, 4.0),
    "glass": (38.6, 32.8, 33.1, 31.1),
    "iris": (4.3, 4.1, 4.0, 3.9),
    "segment": (6.6, 5.6, 5.4, 3.3),
    "ionosphere": (9.7, 9.1, 9.2, 8.3),
    "soybean": (9.2, 6.8, 6.9, 6.3),
    "house-votes-84": (4.9, 4.0, 4.1, 5.3),
    "hepatitis": (20.1, 17.6, 17.8, 19.7),
    "wdbc": (13.2, 9.8, 9.95, 11.1),
    "wpbc": (14.7, 10.2, 10.5, 12.4),
}

#: Table 2, error % on 10, 30, 50, 70 and 100% of the training rows.
TABLE_2 = {
    ("breast-w", "dbnne"): (5.4, 3.9, 3.7, 3.6, 4.1),
    ("breast-w", "bagging"): (9.1, 5.2, 4.1, 3.5, 3.4),
    ("breast-w", "adaboost"): (7.1, 4.7, 4.3, 4.2, 4.0),
    ("segment", "dbnne"): (6.7, 6.5, 5.9, 5.8, 5.6),
    ("segment", "bagging"): (8.6, 7.3, 6.1, 5.7, 5.4),
    ("segment", "adaboost"): (8.1, 7.4, 6.3, 5.4, 3.3),
    ("wdbc", "dbnne"): (11.2, 10.9, 10.6, 10.1, 9.8),
    ("wdbc", "bagging"): (13.1, 12.3, 11.5, 10.2, 9.95),
    ("wdbc", "adaboost"): (14.8, 13.5, 12.4, 11.3, 11.1),
}

#: Table 3, the data sets on which DBNNE is significantly more and less diverse, per R_size.
TABLE_3 = {
    "bagging": ((9, 1), (9, 1), (9, 1), (8, 2), (7, 3), (7, 3), (7, 3), (7, 3)),
    "adaboost": ((10, 0), (9, 1), (9, 1), (8, 2), (8, 2), (8, 2), (8, 2), (8, 2)),
}
