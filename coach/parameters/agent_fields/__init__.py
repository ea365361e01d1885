"""The fields of `AgentParameters`, in named groups.

Every agent class has all of these, as in Coach 0.9. Do not add to them for a new algorithm:
declare its fields on its own parameter class.
"""
