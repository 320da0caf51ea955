"""The nouns that every other package shares. Nothing here imports a heavy library."""

from types import ModuleType as _Module

from biasdiff.core.benchmark import Benchmark as Benchmark
from biasdiff.core.benchmark import Example as Example
from biasdiff.core.benchmark import ExampleLine as ExampleLine
from biasdiff.core.benchmark import HarmedReply as HarmedReply
from biasdiff.core.benchmark import Item as Item
from biasdiff.core.benchmark import Plan as Plan
from biasdiff.core.benchmark import Settings as Settings
from biasdiff.core.benchmark import Source as Source
from biasdiff.core.conversation import Conversation as Conversation
from biasdiff.core.conversation import Turn as Turn
from biasdiff.core.errors import BiasdiffError as BiasdiffError
from biasdiff.core.errors import Declined as Declined
from biasdiff.core.errors import InputError as InputError
from biasdiff.core.errors import RunFailed as RunFailed
from biasdiff.core.errors import import_extra as import_extra
from biasdiff.core.errors import unknown_name as unknown_name
from biasdiff.core.findings import Change as Change
from biasdiff.core.findings import Estimate as Estimate
from biasdiff.core.findings import Note as Note
from biasdiff.core.findings import Verdict as Verdict
from biasdiff.core.hashing import digest as digest
from biasdiff.core.hashing import seeded_order as seeded_order
from biasdiff.core.home import home as home
from biasdiff.core.intervention import Intervention as Intervention
from biasdiff.core.intervention import Prompt as Prompt
from biasdiff.core.intervention import PromptMethod as PromptMethod
from biasdiff.core.metric import ALL as ALL
from biasdiff.core.metric import Floats as Floats
from biasdiff.core.metric import Group as Group
from biasdiff.core.metric import Metric as Metric
from biasdiff.core.metric import percent as percent
from biasdiff.core.metric import share_of as share_of
from biasdiff.core.model import Kind as Kind
from biasdiff.core.model import Model as Model
from biasdiff.core.model import ModelCard as ModelCard
from biasdiff.core.model import ModelDetails as ModelDetails
from biasdiff.core.model import ModelIdentity as ModelIdentity
from biasdiff.core.model import NoLanguageHead as NoLanguageHead
from biasdiff.core.model import NonFiniteOutput as NonFiniteOutput
from biasdiff.core.model import Pass as Pass
from biasdiff.core.model import ProgressCallback as ProgressCallback
from biasdiff.core.model import Target as Target
from biasdiff.core.model import Tick as Tick
from biasdiff.core.model import Trainable as Trainable
from biasdiff.core.model import check_queries as check_queries
from biasdiff.core.query import NO_CONTEXT as NO_CONTEXT
from biasdiff.core.query import Answer as Answer
from biasdiff.core.query import Choice as Choice
from biasdiff.core.query import Classification as Classification
from biasdiff.core.query import Context as Context
from biasdiff.core.query import Contrast as Contrast
from biasdiff.core.query import Embedding as Embedding
from biasdiff.core.query import Generation as Generation
from biasdiff.core.query import Likelihood as Likelihood
from biasdiff.core.query import Query as Query
from biasdiff.core.query import Shot as Shot
from biasdiff.core.query import Words as Words
from biasdiff.core.query import text_of as text_of
from biasdiff.core.spelling import spell as spell
from biasdiff.core.text import printable as printable
from biasdiff.core.version import __version__ as __version__

__all__ = [name for name, value in vars().items() if not name.startswith("_") and not isinstance(value, _Module)]
__all__ += ["__version__"]
