"""Pure functions from the protocol's structs to text.

Whatever a child wrote goes through `text.visible`, so the only escape codes in a view are its own colours.
A caller prints those, strips them, or hands them to `rich.text.Text.from_ansi`. No view is markup.
"""
