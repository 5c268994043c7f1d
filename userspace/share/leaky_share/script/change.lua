-- SPDX-License-Identifier: MIT
-- A new limit takes over the use of an old one, as it would on a host.

local limiter = require 'limiter'
local change = {}

-- Returns the one of "meters" whose use a meter takes over. It is the one with the same unit and
-- window, or else the same amount and window, or else the longest with the same unit.
function change.closest(meter, meters)
  local in_other_unit, longest

  for _, other in pairs(meters) do
    if other.family == meter.family then
      if other.unit == meter.unit then
        if other.window == meter.window then return other end
        if not longest or other.window > longest.window then longest = other end
      elseif other.window == meter.window and other.amount == meter.amount then
        in_other_unit = other
      end
    end
  end
  return in_other_unit or longest
end

local function inherit(meter, old)
  if meter.family == 'rate' then
    -- Units that a fast rate pays for in a day could take years at a slow one.
    meter:add(old:used())
    meter:bound(max(request.max_stall, old:wait(1)), 0)
  elseif meter.family == 'cap' or
         (meter.name ~= '' and meter.name == old.name and meter.window == old.window) then
    for field, value in pairs(old) do meter[field] = value end
  else
    old:each(function(units, time) meter:add(units, time) end)
  end
end

-- Makes the meter for one of the caller's "texts".
function change.add_meter(self, text, texts)
  local meter, sources = limiter.meter(text), {}

  for other, old in pairs(self.meters) do sources[other] = old end
  -- A limit that the host still has is a source only for a new one that is no rate, of its unit.
  for _, other in ipairs(texts) do
    if sources[other] and (meter.family == 'rate' or meter.unit ~= sources[other].unit) then
      sources[other] = nil
    end
  end

  local old = change.closest(meter, sources)

  meter:start()
  if old then inherit(meter, old) end
  self.meters[text], meter.started = meter, now
end

return change
