"""Reading input and writing output, on this machine, on Hadoop and on S3."""
