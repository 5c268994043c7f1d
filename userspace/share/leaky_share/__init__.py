# SPDX-License-Identifier: MIT
"""leaky-share, the agent that fetches credit for shared buckets from Redis or Valkey.

This package is a program, and nothing in it is an interface for others. It reaches the kernel
through the private modules of the package leaky, so the two must be of the same release.

    agent, keys, clock, demand   every decision, with no I/O, so that a simulation can drive them
    facts, fields                what passes between those and the kernel, and the store
    script/                      the one script, which keeps the record in the store
    bucket, identity             the kernel and the disk
    store, nodes                 the network
    serve, status, __main__      the command
"""
