"""What cameras and files give us: pictures, their tags, video, and the resize to a network's size."""
