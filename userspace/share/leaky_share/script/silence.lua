-- SPDX-License-Identifier: MIT
-- The time in which no agent called, as when the whole fleet was off.

local stored = require 'record'
local silence = {}

-- Agents that have just started cannot confirm how long the fleet was silent. The time counts
-- if the caller's wall clock agrees, and no other agent that ran meanwhile saw a step.
function silence.note(host)
  if math.abs(unix - request.unix - (host or record).skew) >= SECOND then return end

  local names = stored.get('roster').hosts
  local first = next(names)
  local alone = first == request.host and not next(names, first)

  record.silence = { time = unix - record.unix - SECOND,
                     counts_at = now + (alone and 0 or ALL_CALLED) }
end

return silence
