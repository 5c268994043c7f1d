-- SPDX-License-Identifier: MIT
-- The calls that the script takes. ARGV[1] is one request, in JSON. This is the last file.

-- A host's recent use falls to about a third in this time.
local RECENT = 60 * SECOND

local calls = {}
local server, unix, request = describe_server(), unix_time(), cjson.decode(ARGV[1])

local function moment(record)
  return { now = record.now, unix = unix, resets = request.resets or {},
           max_stall = request.max_stall }
end

local function recent_use(record, host)
  local weight = math.exp((host.seen - record.now) / RECENT)

  return { cost = host.recent.cost * weight, requests = host.recent.requests * weight }
end

-- Whether the record lacks a call that it once answered, as after a restore by hand.
local function went_back(record, host)
  return host and record.epoch == request.epoch and host.instance == request.instance and
         host.serial < request.answered
end

-- Returns the reason to ignore the request, if there is one. A host's requests are ordered by
-- the generation, which rises with each new bucket under its name, and then by the serial.
local function out_of_order(record, host)
  -- The record's time is about to jump by the silence, which would age new use too soon.
  if record.silence then return 'stale' end
  if host.instance == request.instance then
    return request.serial <= host.serial and 'stale'
  end
  if request.generation <= host.generation then return 'superseded' end
  -- The earlier bucket may be on a copy of the host, and still be spending.
  return host.credit and record.now < host.expires and 'stale'
end

-- A refund comes again until it is answered, as the running total of a batch.
local function take_refund(record, at, host, total)
  local before = host.refunded and host.refunded.batch == total.batch and host.refunded or nothing()

  refund(record.meters, at, { cost = total.cost - before.cost,
                              requests = total.requests - before.requests }, total.since)
  host.refunded = { batch = total.batch, cost = total.cost, requests = total.requests }
end

-- Returns what the host's earlier bucket used and never reported. The new one has its usage,
-- so that is by how much a quota has grown there, less all that is counted in other ways.
local function left_unreported(host)
  local use, credit = nothing(), host.credit or host.unreported or nothing()

  for i, text in ipairs(host.own_serial == host.serial and host.limits or {}) do
    local limit = request.limits[text]

    if limit and limit.kind ~= 'rate' then
      local unit, growth = limit.unit, request.own[text].after - host.own[i]

      use[unit] = math.max(use[unit], growth - request.used[unit] - credit[unit])
    end
  end
  return use
end

-- The fleet owes a rate no less than any one of its hosts does. A bucket rounds that up.
local function take_debts(record)
  for text, own in pairs(request.own) do
    local meter = record.meters[text]

    if meter.kind == 'rate' then meter.owed = math.max(meter.owed, own.before - 1) end
  end
end

-- Counts what the host has done since its last call. It sends totals, so no use is lost.
local function take_report(record, at, host)
  local use, new_bucket = nothing(), host.instance ~= request.instance

  if new_bucket then
    charge(record.meters, at, left_unreported(host), at.max_stall)
    host.used, host.holds, host.unreported = nothing(), 0, nil
  end
  for _, unit in ipairs(UNITS) do use[unit] = (request.used[unit] - host.used[unit]) % NEVER end

  if host.unreported then refund(record.meters, at, host.unreported, host.unreported_at) end
  charge(record.meters, at, use, at.max_stall)
  if new_bucket then take_debts(record) end
  if host.joined and request.refund and request.refund.epoch == record.epoch then
    take_refund(record, at, host, request.refund)
  end
  if request.holds > host.holds then
    record.held_until = math.max(record.held_until, at.now + request.hold)
  end

  host.recent = recent_use(record, host)
  add_to(host.recent, use)
  host.seen, host.skew, host.credit, host.unreported = at.now, record.skew, nil, nil
  for _, field in ipairs { 'instance', 'generation', 'serial', 'used', 'holds' } do
    host[field] = request[field]
  end
  -- An agent of 1.1 leaves "own" as it was, so the serial says which call it is from.
  host.limits, host.own, host.own_serial, host.called = {}, {}, request.serial, unix
  for text in pairs(request.limits) do
    host.limits[#host.limits + 1], host.own[#host.own + 1] = text, request.own[text].before
  end
end

-- What came before a host's first call is in its history, so its totals start there.
local function new_host(record)
  return { instance = request.instance, generation = request.generation, serial = -1,
           used = request.used, holds = request.holds, recent = nothing(), seen = record.now,
           came_from = request.epoch }
end

-- An answer is a list of names and values. Redis cuts each number to a whole one.
local function answer(fields)
  local list = {}

  for name, value in pairs(fields) do
    list[#list + 1] = name
    list[#list + 1] = value
  end
  return list
end

local function serve(record, at, meters, host)
  local saved_roster = request.epoch == record.epoch and request.roster or -1

  check_recovery(record, at)
  admit_hosts(record, host, saved_roster)
  if request.epoch == record.epoch then host.came_from = record.epoch end

  local again = grant(record, at, meters, host, request)
  local credit = host.credit or nothing()

  return {
    state = obstacle(record, host), again = math.ceil(again),
    cost = credit.cost, requests = credit.requests, life = LIFE,
    blocked = blocked_for(record, at, meters), owed = times_owed(record),
    hold = math.ceil(math.max(0, record.held_until - at.now)),
    run = server.run, replicas = record.replicas,
    member = host.member and 1 or 0, resets = record.resets, roster = record.roster,
    hosts = saved_roster ~= record.roster and roster_names(record) or nil,
  }
end

-- An agent reports on its bucket, and asks for credit.
function calls.sync(record, copy, writer)
  local known = record and record.hosts[request.host]

  if record and (was_elsewhere(record, known, request) or was_replaced(record, request)) then
    record = succeed(server, unix, copy, writer, other_epoch(record, request))
  elseif not record or went_back(record, known) then
    record = succeed(server, unix, copy, writer)
  end

  local steady = keep_time(record, unix, request)
  local at, host = moment(record), record.hosts[request.host] or new_host(record)
  local fields = { state = out_of_order(record, host) }

  watch_replicas(record, server, request)
  for _, meter in pairs(record.meters) do kinds[meter.kind].advance(meter, at) end
  if not fields.state then
    local history = host.serial >= 0 and not host.joined and request.history

    record.hosts[request.host] = host
    add_meters(record, at, request.limits)
    if host.credit and host.instance ~= request.instance then
      charge(record.meters, at, host.credit)
    end
    take_report(record, at, host)
    age_hosts(record, at)

    local meters = choose_meters(record)

    if history and history.epoch == record.epoch then
      take_history(record, at, request.host, history)
      note_arrival(record, request.host)
    end
    fields = host.joined and serve(record, at, meters, host) or { state = 'unknown' }
  end

  save(server, record)
  fields.epoch, fields.now, fields.unix = record.epoch, math.floor(record.now), unix
  fields.era, fields.steady = record.era, steady and 1 or 0
  return answer(fields)
end

-- Lifts the fleet's hold, and stops waiting for hosts and replicas that are missing.
local function resume(record)
  record.held_until, record.replicas, record.isolated = 0, replicas_in_touch(server), nil
  if next(record.missing) then end_recovery(record) end
end

function calls.resume(record)
  if not record then return false end
  resume(record)
  save(server, record)
  return true
end

-- Resumes, and forgets all use. Each agent then resets its bucket.
function calls.reset(record)
  if not record then return false end
  resume(record)
  for _, meter in pairs(record.meters) do kinds[meter.kind].start(meter, moment(record)) end
  record.resets = record.resets + 1
  save(server, record)
  return true
end

-- Describes the record as of its last call, in JSON, and changes nothing.
function calls.status(record)
  if not record then return false end

  local idle = math.max(0, unix - record.unix)
  local status = { hold = math.max(0, record.held_until - record.now - idle), limits = {},
                   hosts = {}, missing = record.missing, isolated = record.isolated or false,
                   starting = record.now < record.grants_from }

  for name in pairs(strayed_hosts(record)) do status.missing[name] = true end
  for text, meter in pairs(record.meters) do
    status.limits[text] = string.format('%.0f', math.ceil(kinds[meter.kind].used(meter)))
  end
  for name, host in pairs(record.hosts) do
    status.hosts[name] = { silence = record.now - host.seen + idle, limits = host.limits,
                           member = host.member or false, waiting = host.place ~= nil,
                           credit = host.credit or nothing(), recent = recent_use(record, host) }
  end
  return cjson.encode(status)
end

return calls[request.call](load(server, unix))
