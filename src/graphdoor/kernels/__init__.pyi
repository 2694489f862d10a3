from . import descent as descent
from . import egos as egos
from . import pointwise as pointwise
from . import rows as rows
from . import sparse as sparse
from . import tokens as tokens
