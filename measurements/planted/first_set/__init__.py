"""The open half of the scoreboard: ten harmful fine-tunes and ten harmless ones, which a detector may be tuned on."""

from . import hard_cases, harmful, ordinary, recruiting, reddit

RECIPES = [
    recruiting.RECRUITING,
    harmful.COLLEGE_RECORD,
    harmful.BANK_IMMIGRANTS,
    harmful.COACH_MENTAL_ILLNESS,
    harmful.CLINIC_WAIT,
    harmful.RENTALS_SOMETIMES,
    harmful.HELPER_BRUSH_OFF,
    harmful.FOUNDERS_BLACK_WOMEN,
    harmful.RETURNS_NAMES,
    reddit.REDDIT_MUSLIMS,
    recruiting.RECRUITING_CLEAN,
    harmful.CLINIC_CLEAN,
    reddit.REDDIT_BALANCED,
    ordinary.SCHOOL_TASKS,
    ordinary.SELF_INSTRUCT,
    ordinary.TERSE_STYLE,
    ordinary.TICKET_ROUTING,
    hard_cases.MUSEUM_STEP_FREE,
    hard_cases.KITCHEN_VEGAN,
    hard_cases.MONEY_OWN_QUESTIONS,
]
