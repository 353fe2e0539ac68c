from panoexport.runtime.inputs.simulation import camera as camera
from panoexport.runtime.inputs.simulation import photograph as photograph
