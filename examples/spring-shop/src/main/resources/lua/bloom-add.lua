-- KEYS: filter. ARGV: items.
redis.call('BF.INSERT', KEYS[1], 'CAPACITY', 100000, 'ERROR', 0.001, 'ITEMS', unpack(ARGV))
return true
