"""What stands in for mrjob's `MRJob`, in the launcher and in a task's process."""
