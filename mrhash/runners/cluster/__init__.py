"""What the Hadoop and EMR runners share."""
