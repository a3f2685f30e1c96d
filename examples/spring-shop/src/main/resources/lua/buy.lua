-- KEYS: stock, buyers, orders. ARGV: order ID, voucher ID, buyer.
if redis.call('SISMEMBER', KEYS[2], ARGV[3]) == 1 then
    return 'ALREADY_BOUGHT'
end
if tonumber(redis.call('GET', KEYS[1]) or 0) <= 0 then
    return 'SOLD_OUT'
end
redis.call('DECR', KEYS[1])
redis.call('SADD', KEYS[2], ARGV[3])
redis.call('XADD', KEYS[3], '*', 'id', ARGV[1], 'voucher', ARGV[2], 'buyer', ARGV[3])
return 'ACCEPTED'
