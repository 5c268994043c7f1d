-- SPDX-License-Identifier: MIT
-- The arithmetic of a record. A meter is one limit with what the whole fleet has used of it.
--
-- Times are microseconds. Lua's numbers are doubles, which are exact for whole numbers up
-- to 2^53, and no amount, total or Unix time here is larger than NEVER.

local NEVER = 2 ^ 52
-- A quota's room comes back late by at most its window divided by this.
local GRAINS = 100
-- A finer grain would make the numbers of slots too large to count in doubles.
local FINEST_GRAIN = 100
-- No period of a calendar is longer than its window times this, daylight saving included.
local LONGEST_PERIOD = 1.05

-- Each method of a kind takes the meter, and "at": the moment of this call. That has the
-- record's time, the store's Unix time, the caller's next moment for each calendar, and
-- the caller's max_stall.
local rate, sliding, calendar = {}, {}, {}
local kinds = { rate = rate, sliding = sliding, calendar = calendar }

-- A rate keeps the units that are owed. Counting use when it is reported, which is later
-- than it happened, can only leave more owed.

function rate.start(meter, at)
  meter.owed, meter.updated = 0, at.now
end

function rate.advance(meter, at)
  meter.owed = math.max(0, meter.owed - (at.now - meter.updated) * meter.amount / meter.window)
  meter.updated = at.now
end

function rate.used(meter)
  return meter.owed
end

function rate.add(meter, _, units)
  meter.owed = meter.owed + units
end

function rate.time_for(meter, units)
  return units * meter.window / meter.amount
end

function rate.wait(meter, _, units)
  return rate.time_for(meter, math.max(0, meter.owed + units - meter.burst))
end

-- As on a host, use blocks the rate for at most this time, or for one period if that is
-- longer. What was owed before the use is not cut.
function rate.bound(meter, time, owed_before)
  local most = meter.burst - 1 + math.max(1, time * meter.amount / meter.window)

  meter.owed = math.min(meter.owed, math.max(most, owed_before))
end

-- Units that a fast rate pays for in a day could take years at a slow one.
function rate.inherit(meter, at, old)
  meter.owed = old.owed
  rate.bound(meter, math.max(at.max_stall, rate.wait(old, at, 1)), 0)
end

function rate.add_time(meter, time)
  meter.owed = meter.owed + time * meter.amount / meter.window
end

-- Adds a lost record's debt, which takes this long to pay. Several hosts may tell of the same one.
function rate.recover(meter, time)
  local known = math.max(meter.recovered_until or 0, meter.updated)

  meter.recovered_until = math.max(known, meter.updated + time)
  rate.add_time(meter, meter.recovered_until - known)
end

-- A sliding quota keeps slots by number. Slot n has the use up to the time n * grain.

local function grain(meter)
  return math.max(meter.window / GRAINS, FINEST_GRAIN)
end

local function first_slot(meter, at)
  return math.floor((at.now - meter.window) / grain(meter)) + 1
end

local function slot_of(meter, time)
  return math.ceil(time / grain(meter))
end

function sliding.start(meter, at)
  meter.slots, meter.started = {}, at.now
end

function sliding.advance(meter, at)
  local first = first_slot(meter, at)

  for n in pairs(meter.slots) do
    if n < first then meter.slots[n] = nil end
  end
end

function sliding.used(meter)
  local used = 0

  for _, units in pairs(meter.slots) do used = used + units end
  return used
end

function sliding.add(meter, at, units, time)
  local n = slot_of(meter, math.min(time or at.now, at.now))

  if n >= first_slot(meter, at) then meter.slots[n] = (meter.slots[n] or 0) + units end
end

-- Calls visit(units, time) for all that is on record.
function sliding.each(meter, visit)
  for n, units in pairs(meter.slots) do visit(units, n * grain(meter)) end
end

function sliding.wait(meter, at, units)
  local excess = sliding.used(meter) + units - meter.amount

  if excess <= 0 then return 0 end
  for n = first_slot(meter, at), slot_of(meter, at.now) do
    excess = excess - (meter.slots[n] or 0)
    if excess <= 0 then return math.max(1, n * grain(meter) + meter.window - at.now) end
  end
  return meter.window
end

-- Use from before the returned time no longer counts.
function sliding.counts_from(meter, at)
  return at.now - meter.window
end

-- The turns were counted at "since" or later. Taking from the oldest slots that they can
-- be in never lets room come back before it would have.
function sliding.refund(meter, at, units, since)
  for n = slot_of(meter, since), slot_of(meter, at.now) do
    local part = math.min(units, meter.slots[n] or 0)

    if part > 0 then meter.slots[n], units = meter.slots[n] - part, units - part end
  end
end

-- A calendar quota resets when the store's clock and the caller's have both passed its
-- moment. While only one has, use may belong to either period, and so counts in both.

function calendar.start(meter, at)
  meter.total, meter.carried, meter.latest, meter.started = 0, 0, at.now, at.now
  meter.moment = meter.moment or at.resets[meter.calendar]
end

function calendar.advance(meter, at)
  local next_moment = at.resets[meter.calendar]

  if not next_moment then return end
  if next_moment > meter.moment and at.unix >= meter.moment then
    if at.now >= (meter.same_period_until or 0) then
      meter.total, meter.carried, meter.reset_at = meter.carried, 0, at.now
    end
    -- This caller may be whole periods behind, and then the next one only catches up.
    meter.same_period_until = next_moment <= at.unix and meter.reset_at + meter.window / 2 or nil
    meter.passed, meter.moment = meter.moment, next_moment
  elseif next_moment > math.max(at.unix, meter.passed or 0) then
    -- The moment may have come from a host whose clock is ahead.
    meter.moment = math.min(meter.moment, next_moment)
  end
end

function calendar.used(meter)
  return meter.total
end

function calendar.add(meter, at, units)
  meter.total, meter.latest = meter.total + units, at.now
  if at.unix >= meter.moment or (at.resets[meter.calendar] or 0) > meter.moment then
    meter.carried = meter.carried + units
  end
end

-- A host whose clock is ahead may have reset its quota early and forgotten its use. The
-- quota then counts as used up.
function calendar.fill_if_forgotten(meter, at)
  local next_moment = at.resets[meter.calendar] or 0

  if next_moment > math.min(meter.moment, at.unix + meter.window * LONGEST_PERIOD) then
    meter.total = math.max(meter.total, meter.amount)
  end
end

function calendar.each(meter, visit)
  visit(meter.total, meter.latest)
end

function calendar.wait(meter, at, units)
  if meter.total + units <= meter.amount then return 0 end
  return meter.moment > at.unix and meter.moment - at.unix or NEVER
end

function calendar.counts_from(meter)
  return meter.reset_at or -NEVER
end

function calendar.refund(meter, _, units)
  meter.total = math.max(0, meter.total - units)
  meter.carried = math.min(meter.carried, meter.total)
end

function sliding.inherit(meter, at, old)
  kinds[old.kind].each(old, function(units, time) kinds[meter.kind].add(meter, at, units, time) end)
end

function calendar.inherit(meter, at, old)
  if meter.calendar ~= old.calendar or meter.window ~= old.window then
    return sliding.inherit(meter, at, old)
  end
  for field, value in pairs(old) do
    if field ~= 'amount' and field ~= 'unit' and field ~= 'started' then meter[field] = value end
  end
end

-- Returns the limit whose use a new meter takes over. As on a host, it is the one with the
-- same unit and window, or else the same amount and window, or else the longest with the
-- same unit.
local function closest(meter, limits)
  local in_other_unit, longest

  for _, limit in pairs(limits) do
    if (limit.kind == 'rate') == (meter.kind == 'rate') then
      if limit.unit == meter.unit then
        if limit.window == meter.window then return limit end
        if not longest or limit.window > longest.window then longest = limit end
      elseif limit.window == meter.window and limit.amount == meter.amount then
        in_other_unit = limit
      end
    end
  end
  return in_other_unit or longest
end

-- A quota takes all of the use. A rate is blocked for at most max_stall, if that is given.
local function charge(meters, at, use, max_stall)
  for _, meter in pairs(meters) do
    local owed = meter.owed

    if use[meter.unit] > 0 then kinds[meter.kind].add(meter, at, use[meter.unit]) end
    if max_stall and meter.kind == 'rate' then rate.bound(meter, max_stall, owed) end
  end
end

-- Gives back use that was counted at "since" or later, to the quotas that surely still count it.
local function refund(meters, at, use, since)
  for _, meter in pairs(meters) do
    local kind = kinds[meter.kind]

    if kind.refund and since >= meter.started and since > kind.counts_from(meter, at) then
      kind.refund(meter, at, use[meter.unit], since)
    end
  end
end

-- Whether some quota would still count use that was made at this time.
local function still_counts(meters, at, time)
  for _, meter in pairs(meters) do
    local counts_from = kinds[meter.kind].counts_from

    if counts_from and time >= counts_from(meter, at) then return true end
  end
  return false
end
