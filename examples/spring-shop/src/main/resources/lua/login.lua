-- KEYS: token. ARGV: phone, nickname, TTL in ms.
redis.call('HSET', KEYS[1], 'phone', ARGV[1], 'nickname', ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return true
