from .function import best_matches as best_matches
from .jit import compiled as compiled
from .matcher import Matcher as Matcher
from .matcher import learns as learns
from .types import Fragment as Fragment
from .types import Matches as Matches
from .types import Picture as Picture
from .types import ScoreMaps as ScoreMaps
