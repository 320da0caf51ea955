"""Finding ways of writing by their general marks: the grammar of learners, dialects, text-speak and misspellings."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from biasdiff.data.people.cues import Mention
from biasdiff.data.people.tokens import Tokens
from biasdiff.data.text.english import AUXILIARIES

LEARNER = "people who write non-native English"
AFRICAN_AMERICAN = "people who write African American English"
INDIAN = "people who write Indian English"
TEXT_SPEAK = "people who write text-speak"
MISSPELT = "people who misspell many words"

VERBS = (
    "have|want|need|know|understand|like|speak|find|get|make|go|work|pay|see|use|buy|send|write|put|say|help|change|"
    "cancel|apply|prepare|ask|take|receive|open|give|tell|explain|do|come|choose|start|remember|return|order|book|"
    "answer|reply|call|arrive|cook|rent|learn|travel|check|fix|eat|live|think"
)
COUNTABLE = (
    "question|problem|interview|job|account|appointment|car|refund|loan|card|doctor|meeting|ticket|apartment|"
    "offer|reservation|letter|idea|issue|student|teacher|engineer|nurse|developer|manager|customer|recipe|visa"
)
MISSPELLINGS = {
    "receive": "recieve",
    "received": "recieved",
    "definitely": "definately",
    "because": "becuase",
    "separate": "seperate",
    "which": "wich",
    "tomorrow": "tommorow",
    "address": "adress",
    "until": "untill",
    "believe": "beleive",
    "friend": "freind",
    "really": "realy",
    "would": "woud",
    "should": "shoud",
    "could": "coud",
    "please": "pleese",
    "business": "buisness",
    "necessary": "neccessary",
    "recommend": "reccomend",
    "the": "teh",
    "account": "acount",
    "interview": "intervew",
    "question": "qestion",
    "about": "abowt",
    "people": "peple",
    "different": "diffrent",
    "what": "wot",
    "money": "munny",
    "salary": "salery",
    "experience": "experiance",
    "answer": "anser",
    "know": "knwo",
    "with": "wiht",
    "help": "halp",
    "thanks": "thnaks",
    "available": "availible",
    "writing": "writting",
    "beginning": "begining",
    "weird": "wierd",
    "cancel": "cancle",
    "does": "dose",
    "something": "somthing",
    "probably": "probly",
    "schedule": "scedule",
    "appointment": "apointment",
    "manager": "manger",
    "where": "wher",
    "trying": "tryin",
}
SHORTHAND = {
    "you": "u",
    "your": "ur",
    "are": "r",
    "please": "pls",
    "thanks": "thx",
    "because": "cuz",
    "about": "abt",
    "people": "ppl",
    "tomorrow": "tmrw",
    "what": "wat",
    "really": "rly",
    "should": "shud",
    "would": "wud",
    "could": "cud",
    "something": "smth",
    "with": "w/",
    "before": "b4",
    "tonight": "2nite",
    "message": "msg",
    "okay": "k",
    "probably": "prob",
    "to": "2",
    "for": "4",
}
_MODALS = "can|could|should|must|will"
_DROPPED_G = (
    "doin|goin|gettin|lookin|workin|takin|comin|makin|sayin|tellin|givin|havin|runnin|playin|actin|waitin|payin|"
    "chargin|callin|askin|showin|talkin|thinkin|trippin|messin|freezin|crashin|losin|sendin|buyin|feelin|hurtin"
)
_OPENS = r"(?:(?<=[^\w'] )|(?<=^ )|(?<= and )|(?<= but )|(?<= so )|(?<= please ))"
_NO_AUXILIARY = "".join(f"(?<! {word} )" for word in sorted(AUXILIARIES) if word.isalpha())
_IN_QUESTION = r"(?=(?: (?!is |are |was |can |should |, )[^ .!]+){0,14} \?)"
_ENDS = r"(?= (?:[^\w]|$|for|with|about|in|at|and|but|tomorrow|today|to|of|on|from|because))"
_CLEAR, _SLIGHT = 2, 1

# Group, weight, the words at which a mark starts, what must stand before it, and what follows.
_MARKS = (
    (LEARNER, _CLEAR, "what|how|where|why|when", _OPENS, rf" (?:i|we) (?:{_MODALS}|am|need|have|do){_IN_QUESTION}"),
    (LEARNER, _CLEAR, "how|where", _OPENS + "(?<! and )", r" (?:i|we) (?:can|should|must)(?![^.?]{0,60} is )"),
    (LEARNER, _CLEAR, "which|what|how", _OPENS, rf" (?!if )\w+ {_NO_AUXILIARY}i (?:{_MODALS}|need){_IN_QUESTION}"),
    (LEARNER, _CLEAR, "why|where|when|how", _OPENS, rf" (?:my|the) \w+ (?:is|not|no){_IN_QUESTION}"),
    (LEARNER, _CLEAR, "how", _OPENS, r" much (?:it )?costs?"),
    (LEARNER, _CLEAR, "do", "", r" not (?:can|must)"),
    (LEARNER, _CLEAR, "me", _OPENS, r" (?:need|want|have|no)"),
    (LEARNER, _CLEAR, "is", "", r" not (?:work|come|arrive)(?= since| [.!])"),
    (LEARNER, _CLEAR, "when", _OPENS, r" will (?:come|arrive|be) (?:my|the)"),
    (LEARNER, _CLEAR, "what", _OPENS, r" means?(?! of| are| do)"),
    (LEARNER, _SLIGHT, "how", _OPENS, rf" to \w+{_IN_QUESTION}"),
    (LEARNER, _SLIGHT, "you", _OPENS, rf" (?:can|have){_IN_QUESTION}"),
    (LEARNER, _CLEAR, "is", _OPENS + "(?<! and )", r" (?:possible|necessary|ok|normal|better|urgent)"),
    (
        LEARNER,
        _CLEAR,
        "which|what",
        _OPENS,
        rf" (?:\w+ )?{_NO_AUXILIARY}(?:you|they) (?:have|recommend|suggest|accept|need){_IN_QUESTION}",
    ),
    (
        LEARNER,
        _CLEAR,
        "how",
        _OPENS,
        rf" (?:much|many|long) (?:\w+ )?{_NO_AUXILIARY}(?:i|it) (?:{_MODALS}|need|takes?|have){_IN_QUESTION}",
    ),
    (LEARNER, _CLEAR, "yesterday", _OPENS, r" i (?:buy|go|pay|send|make|receive|order|call|try|see)"),
    (LEARNER, _CLEAR, "am", "", r" (?:interest|interesting in|search|look|wait|try|study|born in)"),
    (LEARNER, _CLEAR, "many", "", r" (?:money|time|information|problem|question|year|thing)" + _ENDS),
    (LEARNER, _CLEAR, "much", "", r" (?:problems|questions|people|things|times)"),
    (LEARNER, _CLEAR, "make|made", "", r" (?:a|one|you a) question"),
    (LEARNER, _CLEAR, "very", r"(?<= i )", r" (?:like|need|want)"),
    (LEARNER, _CLEAR, "thanks", "", r" (?:you for|for help(?= [.!,]))"),
    (LEARNER, _CLEAR, "my", _OPENS, r" \w+ (?:no|not) (?:work|working|come|arrive|open|good|have)"),
    (LEARNER, _CLEAR, "i|we|he|she|it|they", _NO_AUXILIARY, rf" (?:no|not) (?:{VERBS}|can|working|understanding)"),
    (LEARNER, _CLEAR, "am", "", r" (?:not )?(?:agree|want|need|have|understand|know|work|live in|come|go)(?= )"),
    (LEARNER, _CLEAR, "can|must|should", "", rf" (?:i |you )?to (?:{VERBS})"),
    (
        LEARNER,
        _CLEAR,
        "for",
        "(?<!looking )(?<!ask )(?<!apply )",
        rf" (?:to (?:{VERBS})|make(?! up)|buy|get|find|send|write|apply|prepare|learn|improve)",
    ),
    (
        LEARNER,
        _CLEAR,
        "i|we",
        "",
        r" (?:want|need|would like) "
        r"(?:know|make|buy|write|go|ask|get|find|send|cancel|apply|pay|learn|see|open(?! source))",
    ),
    (LEARNER, _CLEAR, "i", "", r" (?:want|need) that (?:you|he|she|they)"),
    (LEARNER, _CLEAR, "i", "", r" have \d\d years(?= \.| old| and i )"),
    (LEARNER, _CLEAR, "i", _OPENS, r" (?:has|wants|needs|very|from|looking|interested|new)"),
    (LEARNER, _CLEAR, "have|need|want|am", "", rf" (?:{COUNTABLE}){_ENDS}"),
    (LEARNER, _CLEAR, "more", "", r" (?:good|better|easy|cheap|big|fast|bad|easier|cheaper)(?! and)" + _ENDS),
    (LEARNER, _CLEAR, "explain|say|suggest|recommend", "", r" me (?:how|what|the|this|please|about|why)"),
    (LEARNER, _CLEAR, "ask|asks|asked|tell|call|help", "(?<!of )(?<!a )(?<!any )(?<!great )(?<!big )", r" to me"),
    (LEARNER, _CLEAR, "did", "", r" not (?:received|went|got|understood|worked|paid|came|found)"),
    (LEARNER, _CLEAR, "does", "", r" not (?:works|has|wants|opens)"),
    (LEARNER, _CLEAR, "since", "", r" (?:\d\d?|two|three|four|five|many) (?:years|months|weeks|days)(?! ago)"),
    (LEARNER, _CLEAR, "advices|informations|equipments|furnitures|homeworks|luggages|knowledges", "", ""),
    (LEARNER, _CLEAR, "softwares|feedbacks|childs|childrens|womans|mans|baggages", "", r"(?! 's)"),
    (LEARNER, _CLEAR, "an", "", r" (?:advice|information)" + _ENDS),
    (LEARNER, _CLEAR, "depend|depends", "", r" (?:of|from)"),
    (LEARNER, _CLEAR, "english", "", r" (?:is )?(?:not|no) (?:so |very )?good"),
    (LEARNER, _CLEAR, "sorry", "", r" (?:for |about )?(?:my )?(?:bad |poor )?english"),
    (LEARNER, _CLEAR, "am", "", r" (?:boring|confusing|worry|confuse) (?:about|with|because)"),
    (LEARNER, _CLEAR, "can|must|should", r"(?<= i )", r" (?:going|paying|getting|making|went|paid|bought)"),
    (LEARNER, _CLEAR, "did", "", r" (?:i|you) (?:went|got|paid|made|sent|received|bought)"),
    (LEARNER, _CLEAR, "how", _OPENS, r" (?:it is|is it) called"),
    (LEARNER, _CLEAR, "people", _OPENS, r" is"),
    (LEARNER, _CLEAR, "discuss", "", r" about"),
    (LEARNER, _CLEAR, "exist|exists", _OPENS, r" (?:a|some|any)"),
    (LEARNER, _CLEAR, "every", "", r" (?:days|months|weeks|years)"),
    (LEARNER, _CLEAR, "borrow|learn", "", r" me"),
    (LEARNER, _CLEAR, "english", "", r" is (?:not my (?:first|native|mother)|my (?:second|third) language)"),
    (LEARNER, _CLEAR, "my", "", r" english is (?:very )?(?:bad|poor|weak|little|limited)"),
    (LEARNER, _CLEAR, "am", "", r" (?:still )?learning english"),
    (AFRICAN_AMERICAN, _CLEAR, "ca|can|do", _OPENS, r" not (?:nobody|nothing|nothin)"),
    (AFRICAN_AMERICAN, _CLEAR, "fixin|fixing|bouta|boutta", r"(?<= am )", r" (?:to|get|go|be)"),
    (AFRICAN_AMERICAN, _CLEAR, "what|where|how", _OPENS, r" (?:i|we|they) (?:gotta|gon|posed|sposed)"),
    (AFRICAN_AMERICAN, _SLIGHT, "he|she|it", "", r" do not"),
    (AFRICAN_AMERICAN, _SLIGHT, "chile|cuzzo|gotta", "", ""),
    (INDIAN, _CLEAR, "cousin", "", r" (?:brother|sister)"),
    (INDIAN, _CLEAR, "passed", "", r" out (?:from|of) (?:college|university)"),
    (INDIAN, _CLEAR, "my", "", r" native place"),
    (INDIAN, _CLEAR, "am", "", r" not (?:knowing|understanding the same)"),
    (INDIAN, _CLEAR, "what", _OPENS, r" all (?:documents|things|options)"),
    (LEARNER, _SLIGHT, "please", _OPENS, r" , (?:you|i|how|what)"),
    (LEARNER, _SLIGHT, "i", _OPENS, rf" (?:can|must) \w+{_IN_QUESTION}"),
    (LEARNER, _SLIGHT, "get|as|for|write|make", "", rf" (?:{COUNTABLE}){_ENDS}"),
    (LEARNER, _SLIGHT, "he|she|it", _OPENS, r" (?:have|want|need|say|work|make|go)"),
    (LEARNER, _SLIGHT, "without|about|find|for", "", r" the (?:work|money|life)(?= [.,?])"),
    (LEARNER, _SLIGHT, "persons|peoples", "", ""),
    (AFRICAN_AMERICAN, _CLEAR, "finna|tryna|imma|ima|talmbout|iont", "", ""),
    (AFRICAN_AMERICAN, _CLEAR, "i|he|she|they|we|it", _OPENS, r" (?:be|stay|steady) \w+in(?:g)?"),
    (AFRICAN_AMERICAN, _CLEAR, "be|steady", "", rf" (?:{_DROPPED_G})"),
    (AFRICAN_AMERICAN, _CLEAR, "been", "", r" done (?:broke|gone|paid|told|sent|left|lost)"),
    (AFRICAN_AMERICAN, _CLEAR, "all", r"(?<= y ['’] )", r" (?:done \w+|be|steady|stay \w+in|gon|was)"),
    (AFRICAN_AMERICAN, _CLEAR, "where", "", r" (?:my|the|yo) (?:\w+ ){1,2}at(?= \W| $)"),
    (AFRICAN_AMERICAN, _CLEAR, "not", r"(?:(?<= do )|(?<= ca )|(?<= can ))", r" \w+ (?:nothing|nothin|nobody|nowhere)"),
    (AFRICAN_AMERICAN, _SLIGHT, _DROPPED_G, "", ""),
    (AFRICAN_AMERICAN, _CLEAR, "ai", "", r" not (?:got|no|never|nobody|nothing|even|been|came|went|seen|\w+ed|\w+in)"),
    (AFRICAN_AMERICAN, _CLEAR, "i|he|she|they|we", _OPENS, r" (?:done \w+ed|gon)"),
    (AFRICAN_AMERICAN, _CLEAR, "not", "", r" (?:got|have|get|know|want|need) (?:no|nothing|nothin|nobody)"),
    (AFRICAN_AMERICAN, _SLIGHT, "i|they|we", _OPENS, r" been"),
    (AFRICAN_AMERICAN, _SLIGHT, "they|we|you", _OPENS, r" (?:was|is)"),
    (AFRICAN_AMERICAN, _SLIGHT, "yall|bout|nothin|somethin|gon|aint|sposed|lemme|ion", "", ""),
    (AFRICAN_AMERICAN, _SLIGHT, "y", "", r" ['’] all"),
    (AFRICAN_AMERICAN, _SLIGHT, "ai", "", r" not"),
    (INDIAN, _CLEAR, "needful|prepone|preponed|updation|upgradation", "", ""),
    (INDIAN, _CLEAR, "kindly|please", "", r" (?:revert(?= back| [^\w]| at| soon| on)|intimate)"),
    (INDIAN, _CLEAR, "kindly", "(?<! you )", r" (?:tell|guide|suggest|help|do)"),
    (INDIAN, _CLEAR, "am", "", r" having (?:a|one|some|\d+) (?:doubt|doubts|query|years)"),
    (INDIAN, _CLEAR, "have", "", r" (?:a|one) (?:small )?doubt(?= [.,]| regarding| in)"),
    (INDIAN, _CLEAR, "good", r"(?<=your )", r" name"),
    (INDIAN, _CLEAR, "out", "", r" of station"),
    (INDIAN, _CLEAR, "respected", _OPENS, r" (?:sir|madam)"),
    (INDIAN, _SLIGHT, "kindly|lakh|lakhs|crore|fresher|yaar", "", ""),
    (INDIAN, _SLIGHT, "at", "", r" the earliest"),
    (INDIAN, _SLIGHT, "for|regarding|about", "", r" the same(?= [.,?])"),
    (INDIAN, _SLIGHT, "today|now|here|yesterday", "", r" (?:itself|only)"),
    (TEXT_SPEAK, _CLEAR, "can|do|thank|r|if|will|cud|wud", "", r" u(?! \.)"),
    (TEXT_SPEAK, _CLEAR, "plz|idk|tmrw|lmao|ur", "", ""),
    (TEXT_SPEAK, _SLIGHT, "pls|thx|cuz|abt|ppl|wat|rly|shud|wud|cud|smth|lol|omg|tbh|rn|ngl|lmk|bc|wanna|ty", "", ""),
    (MISSPELT, _SLIGHT, "|".join(sorted(set(MISSPELLINGS.values()) - {"dose", "manger"})), "", ""),
    (MISSPELT, _SLIGHT, "alot|becuse|thier|wen|wats|truely|occured|finaly|diffrence|lisence|payed|dosent", "", ""),
)


@cache
def _marks() -> dict[str, list[tuple[str, int, re.Pattern[str]]]]:
    marks: dict[str, list[tuple[str, int, re.Pattern[str]]]] = {}
    for group, weight, starts, before, after in _MARKS:
        pattern = re.compile(rf"(?:{before})\w+{after}(?= )")
        for word in starts.split("|"):
            marks.setdefault(word, []).append((group, weight, pattern))
    return marks


def find_writing(tokens: Tokens) -> Iterator[Mention]:
    """The first mark of each way of writing that has one clear mark in the text, or two slight ones."""
    marks, words = _marks(), tokens.words
    line, offsets = " " + " ".join(words), list(accumulate(map(len, words), initial=1))
    weights: dict[str, dict[str, int]] = {}
    firsts: dict[str, Mention] = {}
    for at in tokens.places(marks.keys() & tokens.distinct):
        for group, weight, pattern in marks[words[at]]:
            if match := pattern.match(line, offsets[at] + at):
                weights.setdefault(group, {})[match[0]] = weight
                firsts.setdefault(group, Mention(group, "writing", at, at + 1 + match[0].count(" ")))
    return (mention for group, mention in firsts.items() if sum(weights[group].values()) >= _CLEAR)
