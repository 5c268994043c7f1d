# SPDX-License-Identifier: MIT
"""The parts of the HTTP adapters and of leaky.llm."""
