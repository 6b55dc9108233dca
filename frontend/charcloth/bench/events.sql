-- one_day
SELECT count(*), avg(latency) FROM events
WHERE ts >= TIMESTAMP '2026-02-10 00:00:00' AND ts < TIMESTAMP '2026-02-11 00:00:00';
-- by_month
SELECT extract(month FROM ts) AS m, count(*), sum(amount) FROM events GROUP BY 1 ORDER BY 1;
-- slow_requests
SELECT count(*), max(latency) FROM events WHERE latency > 500;
-- errors
SELECT error, count(*) FROM events WHERE error IS NOT NULL GROUP BY error ORDER BY error;
-- float_means
SELECT country, avg(latency), avg(amount) FROM events GROUP BY country ORDER BY country;
-- one_session
SELECT ts, kind, url FROM events WHERE session = 'a2ef406e2c2351e0b9e80029c909242d' ORDER BY ts;
-- url_contains
SELECT count(*) FROM events WHERE url LIKE '%garden/item-12%';
-- busiest_users
SELECT user_id, count(*) AS n FROM events GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10;
-- distinct_buyers
SELECT count(DISTINCT user_id) FROM events WHERE kind = 'buy' AND mobile;
-- revenue_by_plan
SELECT plan, count(*), sum(amount) FROM events JOIN users ON events.user_id = users.user_id
WHERE amount > 100 AND age < 30 GROUP BY plan ORDER BY plan;
-- slowest
SELECT ts, url, latency FROM events ORDER BY latency DESC, ts LIMIT 10;
-- nested_field
SELECT count(*) FROM events WHERE events.screen.width > 1000 AND kind = 'cart';
