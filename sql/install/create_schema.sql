CREATE SCHEMA leafprobe
