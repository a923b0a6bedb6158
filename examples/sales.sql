-- Made-up figures.
DROP TABLE IF EXISTS sales;
CREATE TABLE sales (month TEXT, region TEXT, product TEXT, revenue INTEGER);
INSERT INTO sales VALUES
    ('2026-01', 'Bali', 'chisel', 1250),
    ('2026-01', 'Java', 'hammer', 4100),
    ('2026-01', 'Sumatra', 'saw', 2300),
    ('2026-02', 'Bali', 'saw', 980),
    ('2026-02', 'Java', 'chisel', 3650),
    ('2026-02', 'Sumatra', 'hammer', 1720),
    ('2026-03', 'Bali', 'hammer', 1410),
    ('2026-03', 'Java', 'saw', 5275),
    ('2026-03', 'Sumatra', 'chisel', 2045);
