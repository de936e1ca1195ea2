"""What the user's messages must and must not say, for a task to be a fair question."""

import re
import unicodedata

from pytest_paperlab.toolcalls.packs.binding import BoundTask
from pytest_paperlab.toolcalls.packs.conversation import BadTask, Draft
from pytest_paperlab.toolcalls.packs.pack import Pack

# Thai, Lao, Myanmar and Khmer, which like Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")


def check_wording(pack: Pack, bound: BoundTask, conversation: Draft) -> None:
    """Raises BadTask."""
    template, opening = bound.template, conversation.opening
    guards = template.paraphrase
    said = "\n".join([opening, *(turn.reply for turn in conversation.turns if turn.reply)])
    for name, slot in template.slots.items():
        value = str(bound.slots.initial[name])
        stated = states(opening, value)
        if slot.visible_in_first_turn and not stated:
            problem = f"is visible, but the opening message does not state it; add {{{name}}}"
            raise BadTask(problem, ("slots", name), opening)
        if stated and (name in guards.must_omit or not slot.visible_in_first_turn):
            problem = "is hidden, but the opening message states its value; reword or filter it"
            raise BadTask(problem, ("slots", name), opening)
        if name in guards.must_preserve and not states(said, value):
            raise BadTask("must be preserved, but the user never states it", ("slots", name), said)
    for (index, name), corrected in bound.slots.corrections.items():
        if not states(said, str(corrected)):
            problem = f"the user never states the corrected {name}; add {{{name}}}"
            raise BadTask(problem, ("user_simulator_turns", index), said)
    folded = said.casefold()
    for name in pack.tools:
        exempt = name in pack.manifest.surface_guards.tool_names_exempt
        if not exempt and states(folded, name.casefold()):
            remedy = (
                "reword it, or list the name in the manifest's surface_guards.tool_names_exempt"
            )
            raise BadTask(f"the user names the tool {name}; {remedy}", (), said)
    for index, phrase in enumerate(guards.must_not_mention):
        if phrase.casefold() in folded:
            raise BadTask("the user mentions this", ("paraphrase", "must_not_mention", index), said)


def states(text: str, value: str) -> bool:
    """Whether a value is in the text as a whole token: 4 is in "4kg", but not in "400"."""
    start = text.find(value) if value else -1
    while start >= 0:
        end = start + len(value)
        if not _joins(value[0], text[start - 1 : start]) and not _joins(value[-1], text[end:][:1]):
            return True
        start = text.find(value, start + 1)
    return False


def _joins(edge: str, neighbour: str) -> bool:
    if edge.isdigit():
        return neighbour.isdigit()
    return _in_word(edge) and _in_word(neighbour)


def _in_word(character: str) -> bool:
    if not (character.isalnum() or character == "_") or _UNSPACED.match(character):
        return False
    return unicodedata.east_asian_width(character) not in ("W", "F")
