CREATE TABLE products (
    id          BIGINT PRIMARY KEY,
    name        VARCHAR(200) NOT NULL,
    price_cents BIGINT NOT NULL
);

CREATE TABLE orders (
    id         BIGINT PRIMARY KEY,
    voucher_id BIGINT NOT NULL,
    buyer      VARCHAR(20) NOT NULL
);
