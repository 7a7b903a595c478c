"""Everything that a plugin, the simulator or the trainer may import from the daemon."""

from fluxwatch.errors import InputError, unknown_name
from fluxwatch.frame import *
from fluxwatch.hooks import Context, Factory, hookimpl
from fluxwatch.lane import *
from fluxwatch.messages import *
from fluxwatch.mqtt import *
from fluxwatch.recording import *
from fluxwatch.settings import Settings, parse_settings
from fluxwatch.signals import CHANNEL_UNITS, Block, ComplexArray, FloatArray, Layout
from fluxwatch.sink import *
from fluxwatch.source import LinkReport, Source
from fluxwatch.diagnosis.results import *
from fluxwatch.diagnosis.baseline import decode_stored
from fluxwatch.files import replace_file
