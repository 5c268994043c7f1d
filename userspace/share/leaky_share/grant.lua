-- SPDX-License-Identifier: MIT
-- Who gets credit, and how much. This follows masters.lua.
--
-- A host may spend its credit at any moment until it reports or the credit expires. So
-- credit is granted only if it fits beside all that is used and all that is out.

-- A host that has credit reports within this time.
local REPORT = 0.1 * SECOND
-- A host that waits calls at least this often, in case of a refund, a resume or a reset.
local POLL = SECOND
-- One credit is at most a burst or a quota divided by these, so that several hosts can have
-- some. A quota's room can come back all at once, and small parts spread that more evenly.
local BURST_PARTS, QUOTA_PARTS = 4, 20
local UNITS = { 'cost', 'requests' }

local function nothing()
  return { cost = 0, requests = 0 }
end

local function add_to(total, amount)
  for _, unit in ipairs(UNITS) do total[unit] = total[unit] + amount[unit] end
end

local function largest_portion(meter)
  return math.floor(meter.kind == 'rate' and meter.burst / BURST_PARTS or
                    meter.amount / QUOTA_PARTS)
end

-- Returns what to grant of "want" if there is room for it. That is no less than "least".
local function portion_of(meters, want, least)
  local portion = { cost = want.cost, requests = want.requests }

  for _, meter in pairs(meters) do
    portion[meter.unit] = math.min(portion[meter.unit], largest_portion(meter))
    -- Only a single turn may cost more than a burst.
    if meter.kind == 'rate' and least[meter.unit] > meter.burst then portion.requests = 1 end
  end
  for _, unit in ipairs(UNITS) do portion[unit] = math.max(portion[unit], least[unit]) end
  return portion
end

-- A cost above the burst needs the whole burst.
local function room_for(meter, amount)
  return math.min(amount[meter.unit], meter.kind == 'rate' and meter.burst or NEVER)
end

local function credit_out(record)
  local out = nothing()

  for _, host in pairs(record.hosts) do
    if host.credit then add_to(out, host.credit) end
  end
  return out
end

-- A waiting host has a place: a ticket, and its portion, which the record stores as "share".
-- Returns how long the place must wait, and the credit that it gets if that is zero. Room is
-- left for every place with a lower ticket, so hosts get credit in turn.
local function try_place(record, at, meters, place, least)
  local out, credit, wait = credit_out(record), nothing(), 0

  add_to(credit, place.share)
  for _, meter in pairs(meters) do
    local kind, unit, ahead = kinds[meter.kind], meter.unit, 0

    for _, host in pairs(record.hosts) do
      if host.place and host.place.ticket < place.ticket then
        ahead = ahead + room_for(meter, host.place.share)
      end
    end

    -- At a rate it waits for its whole portion, or else each turn would take a call.
    local units = ahead + room_for(meter, meter.kind == 'rate' and place.share or least)

    -- Credit that is out may come back unspent with the next report.
    wait = math.max(wait, kind.wait(meter, at, units),
                    math.min(REPORT, kind.wait(meter, at, units + out[unit])))
    if meter.kind ~= 'rate' then
      credit[unit] = math.min(credit[unit], meter.amount - kind.used(meter) - out[unit] - ahead)
    end
  end
  return wait, credit
end

-- Returns why the host can have no credit whatever the meters say, and for how long if known.
local function obstacle(record, host)
  if record.now < record.grants_from then return 'starting', record.grants_from - record.now end
  if record.isolated and (next(record.missing) or next(strayed_hosts(record))) then
    return 'isolated', NEVER
  end
  if next(record.missing) then return 'recovering', NEVER end
  if not host.member then return 'joining', NEVER end
  if record.now < record.held_until then return 'held', record.held_until - record.now end
  return 'ok', 0
end

-- A cost that can never fit another host's lower quota must not block the other hosts.
local function can_fit(meters, least)
  for _, meter in pairs(meters) do
    if meter.kind ~= 'rate' and least[meter.unit] > meter.amount then return false end
  end
  return true
end

-- Sets the host's credit or its place, and returns the time until it should call again. A
-- host with no request waiting asks only in advance, so it comes last and keeps no place.
local function grant(record, at, meters, host, request)
  local least = { cost = math.max(request.need, 1), requests = 1 }
  local old_place = host.place

  host.place = nil
  if request.want.requests == 0 then return HEARTBEAT end

  local _, wait = obstacle(record, host)

  if wait > 0 then return math.min(wait / SLOW, POLL) end
  if not can_fit(meters, least) then return POLL end

  record.tickets = record.tickets + 1

  local place = {
    ticket = request.need > 0 and old_place and old_place.ticket or record.tickets,
    share = portion_of(meters, request.want, least),
  }
  local credit

  wait, credit = try_place(record, at, meters, place, least)
  if wait == 0 then
    host.credit, host.expires = credit, at.now + LIFE
    return REPORT
  end

  wait = math.min(wait / SLOW, POLL)
  if request.need == 0 then return math.max(wait, REPORT) end
  place.expires, host.place = at.now + wait + LIFE, place
  return wait
end

-- Returns how long even the cheapest request will have to wait.
local function blocked_for(record, at, meters)
  local wait = math.max(0, record.held_until - at.now)

  for _, meter in pairs(meters) do
    local time = kinds[meter.kind].wait(meter, at, 1)

    if time < NEVER then wait = math.max(wait, time) end
  end
  return wait
end

-- Returns each rate's text, followed by the time after which all granted so far is paid for.
local function times_owed(record)
  local out, list = credit_out(record), {}

  for text, meter in pairs(record.meters) do
    if meter.kind == 'rate' then
      local time = rate.time_for(meter, meter.owed + out[meter.unit])

      list[#list + 1] = text
      list[#list + 1] = math.min(math.ceil((time + LIFE) / SLOW), NEVER)
    end
  end
  return list
end
