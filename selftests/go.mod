module leaky/selftests

go 1.19

require leaky v0.0.0

replace leaky => ../userspace/go
