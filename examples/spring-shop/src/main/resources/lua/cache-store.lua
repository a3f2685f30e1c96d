-- KEYS: entry, mutex. ARGV: the mutex's token, value, TTL in ms.
-- Stores the value only for a loader that still holds the mutex.
if redis.call('GET', KEYS[2]) ~= ARGV[1] then
    return false
end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return true
