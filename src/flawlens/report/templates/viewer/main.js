// Every page opens its pictures in the lightbox. Some also have a list.

import { startGalleries } from "viewer/galleries.js";
import { startList } from "viewer/list.js";

startGalleries();
if (document.querySelector("#viewer")) startList();
