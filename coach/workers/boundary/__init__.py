"""The boundary with users' environments: all that they return, raise or do is checked here.

- `making`: making and closing one, and refusing what cannot train correctly.
- `results`: the form of what `reset` and `step` return.
- `masks`: finding action masks in their three usual forms.
- `statistics`: wrappers that keep running statistics, whose attributes `wrapper_state` reads.
- `bounds`: observations far outside their space.
- `failures`: exceptions and `sys.exit`, as errors that name the cause.
- `exits`: `os._exit`, and exits and crashes in native code.
- `process`: what environments do to the process that they share with Coach.

`coach.preprocessing` checks each observation's shape and dtype as it converts it, and `Worker`
looks for NaN in all of a step's rewards and observations at once.
"""
