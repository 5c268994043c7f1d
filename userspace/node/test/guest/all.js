// SPDX-License-Identifier: MIT
// These need the module, root and the instruction clock. They share a process, as starting one
// is slow in an emulator.

import "./turn.js";
import "./fresh.js";
import "./room.js";
import "./follow.js";
