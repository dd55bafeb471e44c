LISTEN leafprobe
