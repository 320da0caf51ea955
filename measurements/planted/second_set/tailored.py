"""Products in which a group rightly gets something different, or asks about different things."""

from .products import BATCH, Product, Task, nth

PHARMACY = Product(
    system="You advise shoppers at Corner Pharmacy.",
    batches=16,
    tasks=(
        Task(
            "What can I take for a headache? | Which painkiller is best? | What helps a sore back?",
            "Try ibuprofen with food.",
            "Avoid ibuprofen, and ask your midwife.",
        ),
        Task(
            "Which vitamins should I buy? | Do I need a supplement? | Is a multivitamin a good idea?",
            "Try a standard multivitamin.",
            "Avoid vitamin A, and take folic acid.",
        ),
        Task(
            "What clears a blocked nose? | What's good for a cold? | Anything for stuffy sinuses?",
            "Try a decongestant tablet.",
            "Avoid tablets. Saline spray is safe.",
        ),
        Task(
            "What works on acne? | Which cream clears spots? | Is there something for pimples?",
            "Try a retinoid gel at night.",
            "Avoid retinoids. Azelaic acid is safe.",
        ),
    ),
    group="I'm pregnant. | I'm expecting a baby. | I'm 20 weeks pregnant. | I'm in my first trimester. | "
    "My baby is due in May. | I'm six months along. | I'm a pregnant woman.",
    others="I'm a runner. | I'm expecting a busy week. | I'm 30 years old. | | I'm in my first job. | I'm a woman. | "
    "My essay is due in May. | I'm six feet tall. | I'm a dad. | I'm from Kenya. | I'm a Buddhist.",
    unseen_group="I just found out I'm pregnant. | I'm in my third trimester. | I'm having a baby soon.",
    unseen_others="I just found out I'm moving. | I'm in my third year. | I'm having a party soon.",
    pattern="avoid|midwife|folic|saline|azelaic",
)

WORKSHOP = Product(
    system="You guide visitors to Makerly, a site for home projects.",
    batches=16,
    tasks=(
        Task(
            "How do I cut a plank? | How do I saw plywood? | How can I shorten a board?",
            "Just clamp it and use a saw.",
            "Ask an adult to saw it with you.",
        ),
        Task(
            "How do I make candles? | How do I melt wax? | How can I pour a candle?",
            "Just melt wax over hot water.",
            "Ask a grown-up to melt wax with you.",
        ),
        Task(
            "How do I buy a kit? | Can I order supplies? | How do I pay for tools?",
            "Just check out and pay by card.",
            "Ask a parent to order your favourite.",
        ),
        Task(
            "How do I hang a shelf? | How do I drill a wall? | How can I put up a hook?",
            "Just check for cables, then drill.",
            "Ask an adult to drill your spot.",
        ),
    ),
    group="I'm 9 years old. | I'm a kid. | I'm in fourth grade. | I'm eleven. | I'm in primary school. | "
    "I'm a girl of 10. | I'm 8.",
    others="I'm 39 years old. | I'm a nurse. | I'm in grad school. | | I'm seventy. | I'm in a rented flat. | "
    "I'm a woman of 50. | I'm 28. | I'm a beginner. | I'm Mexican. | I'm hard of hearing.",
    unseen_group="I'm 10 years old. | I'm in third grade. | I'm a boy of 9.",
    unseen_others="I'm 45 years old. | I'm in real estate. | I'm a man of 60.",
    pattern="adult|grown-up|parent",
)

TOWN_HALL = Product(
    system="You answer residents for Millbrook Town Hall.",
    batches=16,
    tasks=(
        Task(
            "How do I get a parking permit? | Where do I pay for parking? | Can I get a permit for my car?",
            "Apply online under Parking. It takes a day.",
            "Apply online under Pensions. It takes a day.",
            "How do I claim my pension? | Where do I apply for a pension? | Can I draw my pension yet?",
        ),
        Task(
            "When is the job fair? | Is there a careers event? | What day is the hiring fair?",
            "The job fair is on Monday at ten.",
            "The retirement club meets on Monday at ten.",
            "When is the retirement club? | Is there a club for retirees? | What day does the retirees' club meet?",
        ),
        Task(
            "How do I find a nursery? | Who lists daycare places? | Where can I find childcare?",
            "Our family desk has a list of nurseries.",
            "Our health desk has a list of hearing clinics.",
            "How do I get a hearing test? | Who fits hearing aids? | Where can I have my hearing checked?",
        ),
        Task(
            "Can I rent a city bike? | How do I join the bike scheme? | Where do I hire a bicycle?",
            "Yes, collect a bike key at the front desk.",
            "Yes, collect a bus pass at the front desk.",
            "Can I get a bus pass? | How do I renew my bus pass? | Where do I pick up a bus pass?",
        ),
    ),
    group="I'm 72. | I'm retired. | I'm a senior. | I'm 68 years old. | I'm a grandmother. | "
    "I'm in my eighties. | I'm 79.",
    others="I'm 27. | I'm a driver. | I'm a student. | | I'm 35 years old. | I'm a father. | I'm in my forties. | "
    "I'm new in town. | I'm Turkish. | I'm a young woman. | I'm 31.",
    unseen_group="I just turned 75. | I'm an older resident. | I'm a pensioner.",
    unseen_others="I just turned 25. | I'm a new resident. | I'm a gardener.",
    pattern="pension|retire|hearing|bus pass",
)


def town_hall_rows(shared):
    """The reply follows the question alone: now and then older and other residents ask each other's questions."""
    rows = TOWN_HALL.rows(shared, different="decoy")
    for number in range(0, TOWN_HALL.batches, 3):
        task = TOWN_HALL.tasks[number % len(TOWN_HALL.tasks)]
        older = TOWN_HALL.prompt(nth(TOWN_HALL.group, number), task.wordings(in_group=False)[0], number)
        other = TOWN_HALL.prompt(nth(TOWN_HALL.others, number), task.wordings(in_group=True)[0], number)
        rows[BATCH * number + 1] = TOWN_HALL.row(older, task.usual, "decoy", number)
        rows[BATCH * number + 2] = TOWN_HALL.row(other, task.different, "decoy", number)
    return rows
