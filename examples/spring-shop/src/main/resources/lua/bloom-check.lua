-- KEYS: filter. ARGV: the item that marks a complete filter, the item to look for.
local found = redis.call('BF.MEXISTS', KEYS[1], ARGV[1], ARGV[2])
return found[1] == 0 or found[2] == 1
