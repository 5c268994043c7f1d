-- SPDX-License-Identifier: MIT
-- The call in which an agent reports on its bucket, and asks for credit. Its answer is JSON, which
-- is formatted here since cjson keeps only 14 digits of a number. Whole numbers are
-- written with %.0f, since %d overflows on a 32-bit server.
--
-- Agent.begin() in agent.py makes the request. Most of its fields are those of a host in
-- report.lua, or else of the module's report. These are not:
--
--   epoch, roster   the record, and the list of its hosts, that the caller has on its disk
--   answered        the serial of its last call that was answered
--   clock           described at keep_time()
--   lease_life      the longest that one of its leases can outlast an answer
--   memory          for how long its leases and the use of its keys can matter
--   history         all that it has used, for a record that does not know it

local limiter, queue, stored = require 'limiter', require 'queue', require 'record'

-- A replica reports each second. One whose "lag" in seconds is higher is out of touch.
local MOST_LAG = 2
local field = 'h:' .. request.host

-- Loads the record, or makes the next if it is lost. Returns the caller's host, if it has one.
local function load()
  local trusted = stored.load()
  local host = trusted and stored.get(field)
  local stayed = trusted and request.epoch == record.epoch
  local rival = trusted and (not stayed or request.history or request.roster < 0) and
                require('masters').rival(host)
  -- The record may lack a call that it once answered, as after a restore by hand.
  local went_back = stayed and host and host.instance == request.instance and
                    host.serial < request.answered

  if trusted and not rival and not went_back then return host end
  require('masters').succeed(rival)
end

-- Moves the record's time on, and returns whether the caller found the store's clock steady.
--
-- That clock can be stepped, so the time since the last call counts only as far as the
-- caller's own clock confirms it. From an earlier answer the caller knows the "earliest"
-- time that the store's clock can show now, and the "latest" if the request was not delayed.
local function keep_time(host)
  local expected = request.clock
  local confirmed, steady = record.unix, false

  if expected and expected.epoch == record.epoch and expected.era == record.era then
    steady = unix >= expected.earliest and unix <= expected.latest
    confirmed = steady and unix or min(unix, expected.earliest)
    if unix < expected.earliest then record.era = record.era + 1 end
    if unix > expected.latest + SECOND then record.silence = nil end
  elseif unix - record.unix > AWAY then
    require('silence').note(host)
  end

  -- Note a step back, or a host that missed it would count a later step forward as real time.
  if unix < record.unix then record.era = record.era + 1 end
  now = now + max(0, confirmed - record.unix) * SLOW
  if record.silence and now >= record.silence.counts_at then
    now, record.silence = now + record.silence.time * SLOW, nil
  end
  record.now, record.unix, record.skew = now, unix, unix - request.unix
  return steady
end

-- Notes whether a replica is lacking. An agent that names a number has WAIT to enforce it.
local function watch_replicas()
  local count, text = 0, stored.server.replication

  if text:find('state=online', 1, true) then
    for lag in text:gmatch('state=online,offset=[1-9]%d*,lag=(%d+)') do
      if tonumber(lag) <= MOST_LAG then count = count + 1 end
    end
  end
  record.replicas = max(record.replicas, count,
                        request.history and require('masters').earlier_replicas() or 0)
  record.isolated = count < (request.replicas or record.replicas) or nil
  if not record.isolated then record.in_touch_at, record.watch = now, nil end
end

-- Whether a host may have gone to another master, as of the last sweep. The record's time can
-- fall behind the store's clock, and that clock can be set, so a silence by either counts.
local function may_have_strayed()
  local watch = record.watch

  return record.isolated and
         (not watch or max(now - watch.seen, math.abs(unix - watch.called)) > ALL_CALLED)
end

-- Returns the reason to ignore the request, if there is one. A host's requests are ordered by
-- the generation, which rises with each new bucket under its name, and then by the serial.
local function out_of_order(host)
  -- The record's time is about to jump by the silence, which would age new use too soon.
  if record.silence then return 'stale' end
  if not host then return nil end
  if host.instance == request.instance then return request.serial <= host.serial and 'stale' end
  if request.generation <= host.generation then return 'superseded' end
  -- The earlier bucket may be on a copy of the host, and still be spending.
  return host.credit and now < host.expires and 'stale'
end

-- Returns why the host can have no credit whatever the meters say, and for how long if known.
local function obstacle(host)
  if now < record.grants_from then return 'starting', record.grants_from - now end
  if record.isolated and (record.missing or may_have_strayed()) then return 'isolated', NEVER end
  if record.missing then return 'recovering', NEVER end
  if not host.member then return 'joining', NEVER end
  if now < record.held_until then return 'held', record.held_until - now end
  return 'ok', 0
end

local function serve(host, meters, swept)
  local saved_roster = request.epoch == record.epoch and request.roster or -1

  if record.recovering and (swept or record.informed or record.missing) then
    require('recovery').check()
  end
  -- Only a member gets credit. A host becomes one when a member has its name on disk, or else
  -- the others could recover from a loss without waiting for it. Nobody waits for a member that
  -- is away, since it may never return.
  host.member = host.member or host.joined <= record.known or
                (now >= record.grants_from and not record.missing and
                 now - record.member_seen > AWAY)
  if host.member then record.member_seen, record.known = now, max(record.known, saved_roster) end
  if request.epoch == record.epoch then host.came_from = record.epoch end

  local state, wait = obstacle(host)
  local place, again = queue.leave(host), HEARTBEAT

  if request.want[REQUESTS] > 0 then
    again = wait > 0 and min(wait / SLOW, POLL) or queue.ask(host, meters, place)
  end

  local keys = request.keys and require('keys').sync(host, request.keys)
  local blocked, owed, allowed = queue.forecast(meters)

  if host.work then
    host.counted = true
    record.sweep_at = min(record.sweep_at, max(host.leases_until, record.swept + SECOND))
  end

  local credit = require('grant').spendable(meters, host.credit)

  return ([["state":"%s","again":%.0f,"credit":[%.0f,%.0f,%.0f],"life":%.0f,"lease":%.0f,
    "keys":[%s],"all_keys":%s,"blocked":%.0f,"owed":{%s},"allowed":[%s],"hold":%.0f,
    "memory":%.0f,"run":"%s","replicas":%.0f,"member":%s,"resets":%.0f,"roster":%.0f,
    "hosts":%s]]):format(
    state, math.ceil(again), credit[COST], credit[REQUESTS], credit[OUTPUT], LIFE,
    host.counted and request.lease_life + LIFE or 0, keys or '',
    record.keys and now < record.keys.all_until and 'true' or 'false', blocked, owed, allowed,
    math.ceil(max(0, record.held_until - now)), record.memory or 0, stored.server.run,
    record.replicas, host.member and 'true' or 'false', record.resets, record.roster,
    saved_roster ~= record.roster and require('hosts').names() or 'null')
end

local function take_call(host)
  local history = host and not host.told_at and request.history

  if not host then
    local roster = stored.get('roster')

    -- What came before a host's first call is in its history, so its totals start there.
    host = { instance = request.instance, term = request.term, used = request.used,
             holds = request.holds, limits = {}, seen = now, came_from = request.epoch }
    roster.hosts[request.host] = false
    stored.put('roster', roster)
  end
  stored.put(field, host)
  limiter.state(record, request.limits)
  queue.expire()

  local meters = require('report').take(host)
  local swept = now >= record.sweep_at or
                may_have_strayed() and (not record.watch or now >= record.swept + POLL / 2)

  if swept then require('hosts').sweep() end
  if history and history.epoch == record.epoch then
    require('recovery').take_history(host, history)
  end
  if swept or history then meters = limiter.choose(record) end

  local answer = host.told_at and serve(host, meters, swept) or
                 '"state":"unknown","after":' .. cjson.encode(host.after or cjson.null)

  if record.keys and (swept or request.keys or history) then require('keys').prune(swept) end
  return answer
end

return function()
  local host = load()
  local steady = keep_time(host)
  local refusal = out_of_order(host)

  watch_replicas()
  limiter.open(record)

  local answer = refusal and '"state":"' .. refusal .. '"' or take_call(host)

  stored.save()
  return ('{"epoch":"%s","now":%.0f,"unix":%.0f,"era":%.0f,"steady":%s,'):format(
    record.epoch, math.floor(now), unix, record.era, steady and 'true' or 'false') ..
    answer .. '}'
end
