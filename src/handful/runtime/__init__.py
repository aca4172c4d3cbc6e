"""What any job needs from the machine: progress, threads, devices, the cluster and safe writing."""
