-- SPDX-License-Identifier: MIT
-- What every module of the script shares. store.py puts this first, and then the modules.
--
-- Redis runs the whole script anew for each call, and defining a function takes about as long
-- as storing a field. So a module is run only when it is required, and what an ordinary call
-- does not need is in modules of its own.
--
-- Times are microseconds. Lua's numbers are doubles, which are exact for whole numbers up
-- to 2^53, and no amount, total or Unix time here is larger than NEVER.

local NEVER = 2 ^ 52
local SECOND = 1000000
-- Credit can be spent for this long, counted on its host from before the request was sent.
local LIFE = 0.4 * SECOND
-- A host that has credit reports within this time.
local REPORT = 0.1 * SECOND
-- A host that waits calls at least this often, in case of a refund, a resume or a reset.
local POLL = SECOND
-- An agent with nothing to ask or tell calls this often.
local HEARTBEAT = 4 * SECOND
-- Every agent that can reach the store calls within this time.
local ALL_CALLED = HEARTBEAT + SECOND
-- A host that has not called for this long is taken to be away.
local AWAY = 15 * SECOND
-- The record's time runs this much slower than the store's, since clocks drift apart.
local SLOW = 0.999

-- An amount is a list with a number for each of these units. One from an agent lacks the last.
local COST, REQUESTS, OUTPUT, LEASES = 1, 2, 3, 4

local max, min = math.max, math.min

-- ARGV[1] is the request, in JSON. The record is described in record.lua, and "now" is its time.
local request, record, now = cjson.decode(ARGV[1])
local unix = redis.call('TIME')
unix = unix[1] * SECOND + unix[2]

local loaded, run_module = {}

local function require(name)
  loaded[name] = loaded[name] or run_module(name)
  return loaded[name]
end

-- Returns a new amount, which is "a" plus so many "times" "b". Either may be nil for nothing.
local function sum(a, b, times)
  local total = { 0, 0, 0, 0 }

  for unit = COST, LEASES do
    total[unit] = (a and a[unit] or 0) + (b and b[unit] or 0) * (times or 1)
  end
  return total
end
