-- SPDX-License-Identifier: MIT
-- A cap allows so many leases at once. They are counted in each host's work, so its meter has
-- nothing on record. A key's gap is a cap of one, whose window is the rest after each lease.

local cap = { family = 'cap' }

function cap:start()
  self.ended = -NEVER
end

function cap.used()
  return 0
end

function cap:note_end(time)
  self.ended = max(self.ended, time)
end

-- Nobody knows when a lease will end, so this only says when to ask again.
function cap:wait(units)
  return max(0, self:rested() - now, REPORT * math.ceil(units / self.amount - 1))
end

function cap:span()
  return self.window
end

function cap:rested()
  return self.ended + self.window
end

return cap
