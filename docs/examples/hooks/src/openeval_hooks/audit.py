"""A listener, which hears each append to the log once it is on disk.

The command waits for it, so it is quick and closes its file. Previews and dry runs tell it nothing.
"""


def note(events):
    with open("audit.log", "a", encoding="utf-8") as log:
        log.writelines(f"{each.position} {each.type} by {each.actor}\n" for each in events)
