-- SPDX-License-Identifier: MIT
-- Keeping a record: its clock, its hosts, and its recovery. This follows meters.lua.
--
-- A record is the hash at KEYS[1], with three fields that are written together: "format",
-- "server" (the run and replication ids of the server that wrote it) and "state" (the
-- table below, in MessagePack). So an eviction or a crash loses all of it or nothing.

local FORMAT = 1
local SECOND = 1000000
-- Credit can be spent for this long, counted on its host from before the request was sent.
local LIFE = 0.4 * SECOND
-- An agent with nothing to ask or tell calls this often.
local HEARTBEAT = 4 * SECOND
-- Every agent that can reach the store calls within this time.
local ALL_CALLED = HEARTBEAT + SECOND
-- A host that has not called for this long is taken to be away.
local AWAY = 15 * SECOND
-- The record's time runs this much slower than the store's, since clocks drift apart.
local SLOW = 0.999
local EPOCH_SIZE = 16

-- Some services keep INFO from scripts, or leave parts of it out.
local function info(section, pattern)
  local text = redis.pcall('INFO', section)

  return type(text) == 'string' and string.match(text, pattern) or error({ err = 'LEAKYINFO' })
end

local function describe_server()
  local run = info('server', 'run_id:(%x+)')
  local replication = info('replication', '^.*master_replid:%x.*')

  return { run = run, id = run .. string.match(replication, 'master_replid:(%x+)'),
           -- A server keeps the id that it had as a replica, until an hour after it has none.
           promoted = string.find(replication, 'master_replid2:0*[1-9a-f]') ~= nil,
           replication = replication }
end

local function same_run(server, writer)
  return string.sub(writer, 1, #server.run) == server.run
end

local function unix_time()
  local time = redis.call('TIME')

  return time[1] * SECOND + time[2]
end

-- Returns the record, unless it is lost, and then whatever is stored and who wrote it. Another
-- run or another master may have an old copy.
local function load(server, unix)
  local format, writer, state = unpack(redis.call('HMGET', KEYS[1], 'format', 'server', 'state'))

  if format and tonumber(format) ~= FORMAT then
    error({ err = 'LEAKYFORMAT ' .. format })
  end
  if not state then return nil end

  local copy = cmsgpack.unpack(state)
  -- A master also takes a new id for its first replica, and an hour after its last. Had it
  -- been a replica itself since so recent a call, it would still count as promoted.
  local renamed = same_run(server, writer) and not server.promoted and
                  math.abs(unix - copy.unix) < AWAY

  return (writer == server.id or renamed) and copy or nil, copy, writer
end

local function save(server, record)
  redis.call('HSET', KEYS[1], 'format', FORMAT, 'server', server.id,
             'state', cmsgpack.pack(record))
end

local function new_record(id, unix)
  return {
    -- This names the record until it is lost.
    epoch = string.sub(redis.sha1hex(id .. ARGV[1] .. string.format('%.0f', unix)),
                       1, EPOCH_SIZE),
    now = 0,          -- The record's own time, which begins at zero.
    unix = unix,      -- The store's clock at the last call.
    era = 0,          -- How often that clock was seen to have been set back.
    meters = {},      -- These are by the text of their limits.
    hosts = {},       -- These are by name.
    missing = {},     -- The names of hosts that others knew, and that have yet to report.
    roster = 0,       -- This rises when a name joins or leaves those two.
    recovering = true,
    grants_from = ALL_CALLED,
    held_until = 0,
    resets = 0,
    tickets = 0,
    -- A record may also have these, from masters.lua:
    --   replicas        the most that this server has had in touch at once
    --   isolated        it lacks one of them now, and has since after in_touch_at
    --   earlier_until   when the last credit of a former master expires
    --   witnesses       the hosts of which one must report before that is known
  }
end

-- Agents that have just started cannot confirm how long the fleet was silent. The time counts
-- if the caller's wall clock agrees, and no other agent that ran meanwhile saw a step.
local function note_silence(record, unix, request)
  local host = record.hosts[request.host]
  local first = next(record.hosts)
  local alone = first == request.host and not next(record.hosts, first)

  if unix - record.unix > AWAY and
     math.abs(unix - request.unix - (host or record).skew) < SECOND then
    record.silence = { time = unix - record.unix - SECOND,
                       counts_at = record.now + (alone and 0 or ALL_CALLED) }
  end
end

-- Moves the record's time on, and returns whether the caller found the store's clock steady.
--
-- That clock can be stepped, so the time since the last call counts only as far as the
-- caller's own clock confirms it. From an earlier answer the caller knows the "earliest"
-- time that the store's clock can show now, and the "latest" if the request was not delayed.
local function keep_time(record, unix, request)
  local expected = request.clock
  local confirmed, steady = record.unix, false

  if expected and expected.epoch == record.epoch and expected.era == record.era then
    steady = unix >= expected.earliest and unix <= expected.latest
    confirmed = steady and unix or math.min(unix, expected.earliest)
    if unix < expected.earliest then record.era = record.era + 1 end
    if unix > expected.latest + SECOND then record.silence = nil end
  else
    note_silence(record, unix, request)
  end

  -- Note a step back, or a host that missed it would count a later step forward as real time.
  if unix < record.unix then record.era = record.era + 1 end
  record.now = record.now + math.max(0, confirmed - record.unix) * SLOW
  if record.silence and record.now >= record.silence.counts_at then
    record.now, record.silence = record.now + record.silence.time * SLOW, nil
  end
  record.unix, record.skew = unix, unix - request.unix
  return steady
end

local function is_away(record, host)
  return record.now - host.seen > AWAY
end

-- Whether the host was there when the server last had all its replicas, and it now lacks one.
local function is_watched(record, host)
  return record.isolated and host.joined and host.seen > (record.in_touch_at or 0) - AWAY
end

-- Makes a meter for each limit that is new, from the closest one that there is.
local function add_meters(record, at, limits)
  for text, limit in pairs(limits) do
    if not record.meters[text] then
      local sources = {}

      -- A limit that the host still has is a source only for a new quota of the same unit.
      for other, meter in pairs(record.meters) do
        if not limits[other] or (limit.kind ~= 'rate' and limit.unit == meter.unit) then
          sources[other] = meter
        end
      end

      local kind, old = kinds[limit.kind], closest(limit, sources)

      kind.start(limit, at)
      if old then kind.inherit(limit, at, old) end
      record.meters[text] = limit
    end
  end
end

-- Returns the meters that grants must obey: those of every host that is not away. The
-- quotas of other hosts stay for a window, in case such a host comes back.
local function choose_meters(record)
  local kept, enforced = {}, {}

  for _, host in pairs(record.hosts) do
    for _, text in ipairs(host.limits) do
      local meter = record.meters[text]

      if not is_away(record, host) then enforced[text] = meter end
      if enforced[text] or (meter and meter.kind ~= 'rate' and
                            record.now - host.seen < meter.window * LONGEST_PERIOD + LIFE) then
        kept[text] = meter
      end
    end
  end
  record.meters = kept
  return enforced
end

-- Counts expired credit as spent, and forgets hosts whose use no longer counts.
local function age_hosts(record, at)
  for name, host in pairs(record.hosts) do
    if host.credit and host.expires <= at.now then
      charge(record.meters, at, host.credit)
      host.unreported, host.unreported_at, host.credit = host.credit, at.now, nil
    end
    if host.place and host.place.expires <= at.now then host.place = nil end
    if is_away(record, host) and not is_watched(record, host) and
       not still_counts(record.meters, at, host.seen + LIFE) then
      record.hosts[name], record.roster = nil, record.roster + 1
    end
  end
end

-- Returns when the lost record's last credit expires.
local function earlier_until(record)
  return record.earlier_until or LIFE
end

-- Assumes that nothing was left of any burst when the lost record's last credit expired.
local function assume_bursts_used(record)
  local left = math.min(earlier_until(record) - record.now, LIFE)

  for _, meter in pairs(record.meters) do
    if meter.kind == 'rate' then
      rate.recover(meter, rate.time_for(meter, meter.burst) + left)
    end
  end
end

-- Adds what a host that is new to this record knows of the time before.
local function take_history(record, at, name, history)
  for text, meter in pairs(record.meters) do
    if meter.kind == 'rate' then
      local owed, fleet_owes = meter.owed, history.fleet_owes[text] or 0

      rate.recover(meter, fleet_owes)
      rate.add_time(meter, history.host_owes[text] or 0)
      rate.bound(meter, math.max(at.max_stall, fleet_owes), owed)
    else
      for _, use in ipairs((closest(meter, history.quotas) or { uses = {} }).uses) do
        kinds[meter.kind].add(meter, at, use.amount, at.now - use.age * SLOW)
      end
      if meter.kind == 'calendar' and history.member then calendar.fill_if_forgotten(meter, at) end
    end
  end
  if history.fleet_unknown then assume_bursts_used(record) end
  record.held_until = math.max(record.held_until, at.now + history.hold)

  record.roster = record.roster + 1
  record.hosts[name].joined, record.missing[name] = record.roster, nil
  if not record.recovering then return end

  for _, other in ipairs(history.hosts) do
    if not (record.hosts[other] or {}).joined then record.missing[other] = true end
  end
  record.hosts[name].member = history.member
  record.informed = record.informed or history.member
  -- A member that called recently knows each host that could have credit, or one that knows it.
  if history.member and history.silence < AWAY then record.grants_from = LIFE end
end

local function end_recovery(record)
  if next(record.missing) then
    assume_bursts_used(record)
    record.missing, record.roster = {}, record.roster + 1
  end
  record.recovering, record.witnesses = false, nil
end

-- A record that no member has reported to grants as if the fleet were new. It stays in
-- recovery meanwhile, so that it stops again if a member turns up and names others.
local function check_recovery(record, at)
  if not record.recovering or at.now < record.grants_from then return end
  if (record.informed and not next(record.missing)) or
     (at.now >= math.max(ALL_CALLED, earlier_until(record)) and not record.isolated and
      not still_counts(record.meters, at, earlier_until(record))) then
    end_recovery(record)
  end
end

-- Only a member gets credit. A host becomes one when a member has its name on disk, or else
-- the others could recover from a loss without waiting for it. Nobody waits for a host that
-- is away, since it may never return.
local function admit_hosts(record, caller, saved_roster)
  local alone = record.now >= record.grants_from and not next(record.missing)

  for _, host in pairs(record.hosts) do
    alone = alone and not (host.member and not is_away(record, host))
  end
  caller.member = caller.member or alone
  if not caller.member then return end

  for _, host in pairs(record.hosts) do
    host.member = host.member or (host.joined or NEVER) <= saved_roster
  end
end

local function roster_names(record)
  local names = {}

  for name, host in pairs(record.hosts) do
    if host.joined then names[#names + 1] = name end
  end
  for name in pairs(record.missing) do names[#names + 1] = name end
  return names
end
