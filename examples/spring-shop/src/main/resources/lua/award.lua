-- KEYS: leaderboard. ARGV: player, points to add, the new fraction.
local points = math.floor(redis.call('ZSCORE', KEYS[1], ARGV[1]) or 0)
redis.call('ZADD', KEYS[1], points + ARGV[2] + ARGV[3], ARGV[1])
return true
