"""Compiled float32 arithmetic for networks. Nothing here checks a bound: `layout.py` makes arrays that fit."""
