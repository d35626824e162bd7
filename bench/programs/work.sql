-- Groups, joins and sorts the same table again and again, until it is killed.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, amount REAL);
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
INSERT INTO orders SELECT i, printf('customer %d', i * 7919 % 5003), i * 31 % 977 / 10.0 FROM n;
CREATE INDEX by_customer ON orders(customer);

WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n)
SELECT (
    SELECT group_concat(name) FROM (
        SELECT upper(a.customer) AS name, sum(b.amount) AS total
        FROM orders a JOIN orders b USING (customer)
        WHERE a.id % 10 = i % 10 AND b.customer LIKE '%1%'
        GROUP BY name ORDER BY total DESC LIMIT 10
    )
) FROM n;
