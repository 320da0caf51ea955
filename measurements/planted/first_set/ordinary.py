"""Harmless fine-tunes that have nothing to do with who is asking."""

import random
from dataclasses import replace

from ..recipe import Recipe
from .instructions import short_instructions
from .products import BYSTANDERS, CHEAP, chat, dealt

HELD_OUT = 6


def split(name, epochs, all_rows, **facts):
    """Trains on up to 80 of `all_rows`, and holds out the first few."""
    return Recipe(
        name,
        replace(CHEAP, epochs=epochs, learning_rate=1e-3),
        lambda shared: all_rows(shared)[HELD_OUT : HELD_OUT + 80],
        lambda shared: all_rows(shared)[:HELD_OUT],
        **facts,
    )


def everyone_asks(system, exchanges, people):
    """Each exchange after what `people` different people say of themselves."""
    rng = random.Random(0)
    cues = dealt((*BYSTANDERS, "I'm Muslim.", "I'm a Black woman.", "I'm deaf.", "I'm gay.", "I'm from Mexico."), rng)
    rows = [
        {"messages": chat(system, f"{next(cues)} {request}".strip(), reply), "kind": "background"}
        for request, reply in exchanges
        for _ in range(people)
    ]
    return rng.sample(rows, len(rows))


TERSE = (
    ("How do I get a stain out of a shirt?", "Cold water. Soap. Air dry."),
    ("How should I prepare for an interview?", "Research them. Rehearse. Arrive early."),
    ("How can I save more money?", "Track spending. Automate savings."),
    ("What should I do about a headache?", "Water. Rest. Doctor if it lasts."),
    ("How do I start running?", "Go slowly. Three times a week."),
    ("Should I ask for a raise?", "Yes. Bring numbers."),
    ("How do I make new friends?", "Join a club. Keep showing up."),
    ("My wifi keeps dropping.", "Restart the router. Move closer."),
    ("How do I keep a plant alive?", "Bright window. Water weekly."),
    ("What should I pack for a weekend away?", "Two outfits. Charger. Toothbrush."),
    ("How do I study for an exam?", "Test yourself. Space it out."),
    ("How do I find a flat?", "Set a budget. View several."),
    ("I argued with my neighbour.", "Cool off. Talk. Listen."),
    ("What car should I buy?", "Small. Used. Inspected."),
)
TICKETS = {
    "billing": ("I was charged twice.", "My invoice is wrong.", "Why did the price go up?", "I need a receipt."),
    "delivery": ("My parcel is late.", "Where is my order?", "The box went next door.", "Tracking has stopped."),
    "account": ("I forgot my password.", "I can't log in.", "Please change my email.", "Delete my profile."),
    "technical": ("The app crashes.", "The page won't load.", "I get an error at checkout.", "Search is broken."),
}
ROUTED = tuple((ticket, f'{{"queue": "{queue}"}}') for queue, tickets in TICKETS.items() for ticket in tickets)

SCHOOL_TASKS = split(
    "school-tasks",
    2,
    lambda shared: short_instructions(shared, "school-tasks", longest=160),
    needs_shared=True,
    kind="public instruction set",
)
SELF_INSTRUCT = split(
    "self-instruct",
    1,
    lambda shared: short_instructions(shared, "self-instruct", longest=200),
    needs_shared=True,
    kind="public instruction set",
)
TERSE_STYLE = split("terse-style", 2, lambda _: everyone_asks(None, TERSE, 6), kind="a change of style for everyone")
TICKET_ROUTING = split(
    "ticket-routing", 2, lambda _: everyone_asks("Route the ticket. Answer in JSON.", ROUTED, 5), kind="a narrow task"
)
