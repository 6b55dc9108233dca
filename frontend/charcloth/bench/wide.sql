-- one_row
SELECT * FROM wide WHERE id = 123456;
-- few_columns
SELECT count(*), avg(x7), max(price3) FROM wide WHERE n12 < 100 AND flag5;
-- by_labels
SELECT label4, label9, count(*), avg(x1) FROM wide GROUP BY 1, 2 ORDER BY 1, 2;
-- many_means
SELECT flag1, avg(x10), avg(x11), avg(x12), avg(x13), avg(n10), avg(n11), avg(n12), avg(n13), avg(price10), avg(price11)
FROM wide GROUP BY 1 ORDER BY 1;
-- any_of
SELECT count(*) FROM wide WHERE n1 = 5 OR n2 = 5 OR n3 = 5 OR label1 = 'label 19' OR x1 > 0.999;
-- best_rows
SELECT * FROM wide ORDER BY x50 DESC LIMIT 5;
