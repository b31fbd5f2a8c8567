"""Processes, signals and the JVM: what mrhash needs of the operating system."""
