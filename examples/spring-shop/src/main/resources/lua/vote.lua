-- KEYS: scores, the article's voters. ARGV: article, voter, the worth of a vote.
if not redis.call('ZSCORE', KEYS[1], ARGV[1]) or redis.call('SADD', KEYS[2], ARGV[2]) == 0 then
    return false
end
redis.call('ZINCRBY', KEYS[1], ARGV[3], ARGV[1])
return true
