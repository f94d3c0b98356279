"""Building and changing a model in the console.

A draft is a policy and an outline. Whatever needs its rows is a task, which a child process runs.
"""
